//! A draft becomes a short file that means the same.

use eksup_config::import::{Draft, environment_name};
use proptest::prelude::*;
use serde_json::json;

use crate::load;

#[test]
fn defaults_go_and_short_forms_come() {
    let mut draft = Draft::new("demo");
    for (name, size) in [("a", 2), ("b", 3)] {
        let group = json!({
            "disk": {"size": 80, "type": "gp3", "iops": null},
            "type": "managed", "min": 1, "desired": size, "instanceTypes": ["t3.medium"],
            "taints": {"gpu": {"effect": "PreferNoSchedule"}},
        });
        draft.set(&["nodeGroups", name], group);
    }
    draft.set(&["addons"], json!({"coredns": {}, "metrics-server": {}}));
    draft.set(&["loadBalancerController", "enabled"], false);
    draft.set(
        &["cluster"],
        json!({"version": "1.30", "upgradePolicy": "extended"}),
    );
    draft.set(&["network", "nat"], "perZone");
    draft.pin(&["network", "nat"]);
    draft.note("gitops", "first line\nprotect: true");
    let expected = r#"# Not carried over:
# - gitops: first line protect: true
version: 1
name: demo

network:
  nat: perZone

cluster:
  version: "1.30"

addons:
  metrics-server: true

nodeDefaults:
  taints:
    gpu: PreferNoSchedule
  disk: 80

nodeGroups:
  a: {}
  b:
    desired: 3

loadBalancerController: false
"#;
    assert_eq!(draft.finish().unwrap().config, expected);
}

#[test]
fn a_draft_that_does_not_load_is_refused_at_its_key() {
    let mut draft = Draft::new("demo");
    draft.set(&["nodeGroups", "a", "labels", "example.com/a"], "not valid");
    let errors = draft.errors();
    let keys = ["nodeGroups", "a", "labels", "example.com/a"];
    assert_eq!(draft.keys_of(&errors[0].path), keys);
    assert_eq!(draft.finish().unwrap_err(), errors);
}

#[test]
fn a_cluster_of_any_name_gives_an_environment() {
    assert_eq!(environment_name("Prod_EU-1_"), "prod-eu-1");
    assert_eq!(environment_name(&"a".repeat(100)).len(), 63);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]
    #[test]
    fn text_stays_text(
        text in r#"(\$|\{|\}|\$\{A\}|\$\{aws:x\}|no|1\.0|[a: #'"\\\n\r\t\x00\u{85}\u{2028}|>*&-]){1,8}"#,
    ) {
        let mut draft = Draft::new("demo");
        let values = json!({&text: [&text, {"inner": &text}]});
        draft.set(&["addons", "coredns", "configuration"], values.clone());
        draft.set(&["nodeGroups", "a", "userData", "custom"], format!("multipart/mixed\n{text}"));
        draft.note(&text, &text);
        let config = load(draft.finish().unwrap().config).unwrap();
        prop_assert_eq!(json!(config.addons["coredns"].configuration), values);
        prop_assert_eq!(&config.node_groups["a"].user_data.custom, &Some(format!("multipart/mixed\n{text}")));
    }
}
