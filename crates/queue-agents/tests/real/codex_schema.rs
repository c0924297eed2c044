//! Holds the adapter's types to the schema that Codex itself generates.

#[path = "../../src/codex/wire.rs"]
#[allow(dead_code, reason = "only their schemas are used")]
mod wire;

use std::collections::BTreeMap;
use std::process::Command;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

/// One of the forms that a value can take, with references and unions resolved.
#[derive(Clone, Debug, Default)]
struct Form {
    /// `None` for any.
    kind: Option<String>,
    word: Option<String>,
    fields: BTreeMap<String, Value>,
    required: Vec<Value>,
    items: Option<Value>,
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_else(|| Vec::from_iter(Some(value.clone()).filter(|it| !it.is_null())))
}

fn forms(root: &Value, schema: &Value) -> Vec<Form> {
    if let Some(path) = schema["$ref"].as_str() {
        return forms(root, root.pointer(&path[1..]).unwrap());
    }
    let fields = schema["properties"].as_object().cloned().unwrap_or_default().into_iter().collect();
    let own =
        Form { fields, required: list(&schema["required"]), items: schema.get("items").cloned(), ..Form::default() };
    let choices = ["oneOf", "anyOf", "allOf"].map(|key| list(&schema[key])).concat();
    let words = [list(&schema["enum"]), list(&schema["const"])].concat();
    let with_own = |mut form: Form| {
        form.fields.extend(own.fields.clone());
        form.required.extend(own.required.clone());
        form
    };
    let of_kind = |kind: &str| Form { kind: Some(kind.replace("integer", "number")), ..own.clone() };
    match list(&schema["type"]) {
        _ if !choices.is_empty() => choices.iter().flat_map(|choice| forms(root, choice)).map(with_own).collect(),
        _ if !words.is_empty() => {
            words.iter().map(|word| Form { word: word.as_str().map(Into::into), ..of_kind("string") }).collect()
        }
        kinds if kinds.is_empty() => vec![own],
        kinds => kinds.iter().map(|kind| of_kind(kind.as_str().unwrap())).collect(),
    }
}

struct Comparison {
    ours: Value,
    theirs: Value,
    is_sent: bool,
}

impl Comparison {
    /// Each form of ours must be one of theirs.
    fn check(&self, ours: &Value, theirs: &[Value]) -> Result<(), String> {
        let theirs: Vec<_> = theirs.iter().flat_map(|schema| forms(&self.theirs, schema)).collect();
        for form in forms(&self.ours, ours) {
            let is_catch_all = form.word.as_deref() == Some("other") || self.tag(&form).as_deref() == Some("other");
            if is_catch_all || (!self.is_sent && form.kind.as_deref() == Some("null")) {
                continue;
            }
            let is_alike = |their: &&Form| {
                let is_open = their.kind.is_none() || form.kind.is_none();
                is_open
                    || (their.kind == form.kind
                        && (form.word.is_none() || their.word == form.word)
                        && self.has_tag_of(their, &form))
            };
            let alike: Vec<_> = theirs.iter().filter(is_alike).collect();
            if alike.is_empty() {
                return Err(format!(" is never {:?}", self.tag(&form).or(form.word).or(form.kind)));
            }
            self.check_parts(&form, &alike).map_err(|fault| {
                format!("{}{fault}", self.tag(&form).map_or(String::new(), |tag| format!("({tag})")))
            })?;
        }
        Ok(())
    }

    fn check_parts(&self, ours: &Form, theirs: &[&Form]) -> Result<(), String> {
        let theirs: Vec<_> = theirs.iter().filter(|form| form.kind.is_some()).collect();
        if theirs.is_empty() || ours.kind.is_none() {
            return Ok(());
        }
        if let Some(items) = &ours.items {
            self.check(items, &theirs.iter().filter_map(|form| form.items.clone()).collect::<Vec<_>>())?;
        }
        for (name, schema) in &ours.fields {
            let found: Vec<_> = theirs.iter().filter_map(|form| form.fields.get(name).cloned()).collect();
            self.check(schema, &found).map_err(|fault| format!(".{name}{fault}"))?;
        }
        // The JSON-RPC layer adds the id.
        let missing = |needed: &Form, given: &Form| {
            needed.required.iter().find(|name| *name != "id" && !given.required.contains(name)).cloned()
        };
        let missing =
            theirs.iter().find_map(|their| if self.is_sent { missing(their, ours) } else { missing(ours, their) });
        missing.map_or(Ok(()), |name| Err(format!(" may lack {name}")))
    }

    fn tag(&self, ours: &Form) -> Option<String> {
        ["method", "type"].iter().find_map(|key| ours.fields.get(*key)?["const"].as_str().map(Into::into))
    }

    fn has_tag_of(&self, theirs: &Form, ours: &Form) -> bool {
        let has = |tag: String| {
            ["method", "type"].iter().filter_map(|key| theirs.fields.get(*key)).any(|it| it["enum"] == json!([tag]))
        };
        self.tag(ours).is_none_or(has)
    }
}

fn compare<T: JsonSchema>(codex: &Value, name: &str, is_sent: bool) -> Result<(), String> {
    let ours = SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().to_value();
    let comparison = Comparison { ours, theirs: codex.clone(), is_sent };
    let theirs = json!({"$ref": format!("#/definitions/{name}")});
    comparison.check(&comparison.ours, &[theirs]).map_err(|fault| format!("{name}{fault}"))
}

#[test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
fn what_is_sent_and_read_is_in_the_schema() -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let mut generate = Command::new("codex");
    generate.args(["app-server", "generate-json-schema", "--experimental", "--out"]).arg(folder.path());
    assert!(generate.env("HOME", folder.path()).output().unwrap().status.success());
    let text = std::fs::read(folder.path().join("codex_app_server_protocol.schemas.json")).unwrap();
    let codex: Value = serde_json::from_slice(&text).unwrap();

    compare::<wire::Request<'_>>(&codex, "ClientRequest", true)?;
    compare::<wire::Decided>(&codex, "CommandExecutionRequestApprovalResponse", true)?;
    compare::<wire::Decided>(&codex, "FileChangeRequestApprovalResponse", true)?;
    compare::<wire::Granted>(&codex, "PermissionsRequestApprovalResponse", true)?;
    compare::<wire::Elicited>(&codex, "McpServerElicitationRequestResponse", true)?;
    compare::<wire::Answered>(&codex, "ToolRequestUserInputResponse", true)?;
    compare::<wire::Opened>(&codex, "v2/ThreadStartResponse", false)?;
    compare::<wire::Opened>(&codex, "v2/ThreadResumeResponse", false)?;
    compare::<wire::Started>(&codex, "v2/TurnStartResponse", false)?;
    compare::<wire::Notification>(&codex, "ServerNotification", false)?;
    compare::<wire::AccountNotification>(&codex, "ServerNotification", false)?;
    compare::<wire::Asked>(&codex, "ServerRequest", false)?;

    let mismatch = compare::<wire::Opened>(&codex, "v2/TurnStartResponse", false).unwrap_err();
    assert_eq!(mismatch, r#"v2/TurnStartResponse.thread is never Some("object")"#);
    Ok(())
}
