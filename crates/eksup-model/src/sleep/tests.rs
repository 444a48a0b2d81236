use eksup_engine::Address;
use serde_json::{Value, json};

use super::*;
use crate::kinds::compute::{Member, Members, Scale, WarmPool};
use crate::kinds::kube::Object;

fn scale(min: i32, desired: i32, max: i32) -> Scale {
    Scale { min, desired, max }
}

/// In the zones a, b and c, with an instance for each letter of `nodes`.
fn found(scale: Scale, nodes: &str) -> FoundGroup {
    let member = |(index, zone): (usize, char)| Member {
        id: format!("{zone}{index}"),
        zone: zone.to_string(),
        ..Member::default()
    };
    let members = Members {
        scale,
        zones: ["a", "b", "c"].map(String::from).into(),
        all: nodes.chars().enumerate().map(member).collect(),
        ..Members::default()
    };
    FoundGroup {
        members,
        ..FoundGroup::default()
    }
}

fn saved(found: &FoundGroup) -> SavedGroup {
    let volumes = ["c".to_owned()].into();
    let address = Address::new("auto-scaling-group", "main");
    SavedGroup::of(address, None, found, Some(&volumes))
}

#[test]
fn a_second_sleep_keeps_what_the_first_saved() {
    let awake = FoundGroup {
        warm_pool: Some(WarmPool::default()),
        ..found(scale(1, 2, 4), "ac")
    };
    let stopped = FoundGroup {
        suspended: saved(&awake).paused,
        ..found(scale(0, 0, 4), "")
    };
    let mut sleep = Sleep::new(Timestamp::UNIX_EPOCH);
    for state in [&awake, &stopped, &awake] {
        sleep.save_group("main", saved(state));
        assert_eq!(sleep.groups["main"], saved(&awake));
    }
    assert_eq!(saved(&stopped).sleeping_change(), None);
}

#[test]
fn a_node_comes_back_in_the_zone_of_a_volume() {
    let group = saved(&found(scale(1, 2, 2), "ac"));
    assert_eq!(group.widened(&found(scale(1, 2, 2), "bc").members), None);
    let elsewhere = found(scale(1, 2, 2), "ab").members;
    assert_eq!(group.widened(&elsewhere), Some(scale(1, 3, 3)));
    assert!(group.spare(&elsewhere).is_empty());
    assert_eq!(group.spare(&found(scale(1, 3, 3), "cab").members), ["a1"]);
}

#[test]
fn waking_ends_no_node_that_was_added_meanwhile() {
    let group = saved(&found(scale(1, 2, 6), "ab"));
    assert_eq!(group.restored(scale(0, 0, 6)), scale(1, 2, 6));
    assert_eq!(group.restored(scale(1, 5, 6)), scale(1, 5, 6));
}

fn object(kind: &str, namespace: &str, spec: Value) -> Object {
    let group = if kind.ends_with("Job") {
        "batch"
    } else {
        "apps"
    };
    let metadata = json!({"namespace": namespace, "name": "x"});
    json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": metadata, "spec": spec})
        .into()
}

#[test]
fn only_what_runs_is_saved_and_the_stored_form_stays() {
    let service = json!({"clientConfig": {"service": {"namespace": "policy"}}});
    let workloads = FoundWorkloads {
        objects: vec![
            (object("Deployment", "shop", json!({"replicas": 3})), false),
            (object("Deployment", "policy", json!({"replicas": 1})), true),
            (object("StatefulSet", "shop", json!({"replicas": 0})), true),
            (object("CronJob", "shop", json!({"suspend": false})), true),
            (object("CronJob", "off", json!({"suspend": true})), true),
        ],
        webhook_configurations: vec![json!({"webhooks": [service]}).into()],
        volumes: Vec::new(),
    };
    let mut sleep = Sleep::new(Timestamp::UNIX_EPOCH);
    assert!(sleep.save_workloads(&workloads) && !sleep.save_workloads(&workloads));
    sleep.save_group("shop-main", saved(&found(scale(1, 2, 4), "ac")));
    let stored = json!({
        "phase": "fallingAsleep",
        "since": "1970-01-01T00:00:00Z",
        "hasClusterAccess": false,
        "groups": {"shop-main": {
            "address": "auto-scaling-group/main",
            "scale": {"min": 1, "desired": 2, "max": 4},
            "paused": ["AlarmNotification", "ScheduledActions"],
            "zones": ["c"],
        }},
        "workloads": {
            "cronjob/shop/x": {"tier": "jobs"},
            "deployment/policy/x": {"tier": "system", "replicas": 1},
            "deployment/shop/x": {"tier": "apps", "replicas": 3, "wasUnready": true},
        },
    });
    assert_eq!(json!(sleep), stored);

    for (replicas, shown) in [(0, 3), (5, 5)] {
        let mut live = object("Deployment", "shop", json!({"replicas": replicas}));
        sleep.show_awake(&mut live);
        assert_eq!(live.manifest["spec"]["replicas"], shown);
    }
}
