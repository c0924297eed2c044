//! The description is what the gateway does, and what the manual says.

use std::collections::{BTreeMap, BTreeSet};

use queue_gateway::api::{METHODS, Role, describe};
use serde_json::json;

use crate::harness::serve;

#[tokio::test]
async fn each_described_method_is_served_to_its_roles_and_no_others() {
    let mut served = serve().await;
    assert_eq!(served.admin.call("rpc.discover", json!({})).await, describe());
    for (role, name) in
        [(Role::Admin, "admin"), (Role::User, "user"), (Role::Bridge, "bridge"), (Role::Worker, "worker")]
    {
        let mut socket = if role == Role::Admin {
            served.socket(test_gateway::ADMIN).await
        } else {
            served.sign_in(name, name).await
        };
        for about in METHODS {
            let is_allowed = role == Role::Admin || about.roles.contains(&role);
            let reason = socket.refusal(about.name, json!({"nonsense": 1})).await;
            assert_eq!(reason, if is_allowed { "invalid_params" } else { "denied" }, "{name} calls {}", about.name);
        }
    }
}

#[test]
fn the_manuals_copy_is_up_to_date() {
    expect_test::expect_file!["../../../../docs/openrpc.json"].assert_eq(&format!("{:#}\n", describe()));
}

#[test]
fn the_manual_has_each_method_with_its_parameters_and_no_other() {
    let code = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<BTreeSet<_>>();
    let mut listed = BTreeMap::new();
    for row in include_str!("../../../../docs/api.md").lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<_> = row.split('|').collect();
        listed.extend(code(cells[1]).into_iter().filter(|name| name.contains('.')).map(|name| (name, code(cells[2]))));
    }
    for method in describe()["methods"].as_array().unwrap() {
        let spell = |it: &serde_json::Value| {
            it["name"].as_str().unwrap().to_owned() + if it["required"] == true { "" } else { "?" }
        };
        // The page explains that one once, for all.
        let params = method["params"].as_array().unwrap().iter().map(spell).filter(|name| name != "owner?").collect();
        assert_eq!(listed.remove(method["name"].as_str().unwrap()), Some(params), "{}", method["name"]);
    }
    assert_eq!(listed, BTreeMap::new());
}
