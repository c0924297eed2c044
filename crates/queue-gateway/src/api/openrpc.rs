//! The API in OpenRPC, generated from its types.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::{Error, Method, Notification, Role};

const SCHEMAS: &str = "/components/schemas/";

/// The description that the gateway serves, as `rpc.discover` and at `/openrpc.json`.
pub fn describe() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(list_words));
    let settings = settings.with(|settings| settings.definitions_path = SCHEMAS.into());
    let mut describer = Describer {
        taken: settings.clone().for_deserialize().into_generator(),
        given: settings.for_serialize().into_generator(),
        methods: Vec::new(),
    };
    super::describe_methods(&mut describer);
    let notification = describer.given.subschema_for::<Notification>();
    let error = describer.given.subschema_for::<Error>();
    // A type that goes both ways is described as it is taken.
    let mut schemas = describer.given.take_definitions(true);
    schemas.extend(describer.taken.take_definitions(true));
    let mut description = json!({
        "openrpc": "1.3.2",
        "info": {"title": "The queue's gateway", "version": env!("CARGO_PKG_VERSION")},
        "methods": describer.methods,
        "components": {"schemas": schemas},
        "x-notification": notification,
        "x-error": error,
    });
    // Another crate may have `serde_json` keep the order of insertion.
    description.sort_all_objects();
    description
}

pub(super) struct Describer {
    taken: SchemaGenerator,
    given: SchemaGenerator,
    methods: Vec<Value>,
}

impl Describer {
    pub(super) fn method<M: Method>(&mut self) {
        let whole = self.taken.subschema_for::<M::Params>();
        let params = &self.taken.definitions()[&*M::Params::schema_name()];
        let is_required = |name: &str| params["required"].as_array().is_some_and(|all| all.contains(&name.into()));
        let param =
            |(name, schema): (&String, &Value)| json!({"name": name, "required": is_required(name), "schema": schema});
        let by_name: BTreeMap<_, _> = params["properties"].as_object().into_iter().flatten().collect();
        let each: Vec<_> = by_name.into_iter().map(param).collect();
        self.methods.push(json!({
            "name": M::ABOUT.name,
            "summary": M::ABOUT.summary,
            "paramStructure": "by-name",
            "params": each,
            "result": {"name": "result", "schema": self.given.subschema_for::<M::Result>()},
            "x-params": whole,
            "x-roles": ([&[Role::Admin], M::ABOUT.roles].concat()),
            "x-repeat": M::ABOUT.repeat,
        }));
    }
}

/// Turns a choice among documented words into a plain list of them, which generators read best.
fn list_words(schema: &mut Schema) {
    let choices = schema.get("oneOf").and_then(Value::as_array);
    let words =
        choices.and_then(|all| all.iter().map(|choice| choice.get("const").cloned()).collect::<Option<Vec<_>>>());
    if let Some(words) = words {
        schema.remove("oneOf");
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), words.into());
    }
}
