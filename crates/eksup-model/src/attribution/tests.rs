use eksup_engine::{Action, Address, Change, FieldChange, Inventory, Plan};
use serde_json::{Value, json};

use super::*;
use crate::Environment;
use crate::kinds::kube::Object;

const OWN: &str = "aws-sdk-rust/1.3 os/linux app/eksup";
const CLI: &str = "aws-cli/2.31.0 md/awscrt#0.27 os/linux";

fn event(minute: u8, call: &str, agent: &str, mut rest: Value) -> Event {
    let (service, operation) = call.split_once(':').unwrap();
    let common = json!({
        "eventTime": format!("2026-01-01T10:{minute:02}:00Z"),
        "eventSource": format!("{service}.amazonaws.com"),
        "eventName": operation,
        "userAgent": agent,
        "userIdentity": {"arn": format!("user-{minute}")},
    });
    json_patch::merge(&mut rest, &common);
    Event::parse(&rest.to_string()).unwrap()
}

fn question(address: &str, id: Option<&str>, path: Option<&str>) -> Question {
    let env = Environment {
        name: "shop".to_owned(),
        region: "eu-west-1".to_owned(),
        account: "1".to_owned(),
        cluster: None,
    };
    let change = Change {
        id: id.map(str::to_owned),
        ..Change::new(Address::parse(address).unwrap(), Action::Update)
    };
    let inventory = Inventory::default();
    let asker = Asker::new(&env, &inventory, &Plan::default());
    let field = path.map(|path| FieldChange::new(path, json!(""), Value::Null));
    (field.map_or_else(
        || asker.about_loss(&change),
        |one| asker.about_field(&change, &one),
    ))
    .unwrap()
}

/// `events` are the newest first, and are all that there are.
fn who(question: &Question, events: Vec<Event>) -> Result<String, String> {
    let mut search = Search::default();
    search.add(Lookup::Writes, events, None);
    search.answer(question, None).map(|one| one.who.unwrap())
}

fn opened(minute: u8, group: &str, port: u16, peer: &str) -> Event {
    let rule = json!({"fromPort": port, "ipRanges": {"items": [{"cidrIp": "0.0.0.0/0"}]}, "groups": {"items": [{"groupId": peer}]}});
    let request = json!({"groupId": group, "ipPermissions": {"items": [rule]}});
    let call = "ec2:AuthorizeSecurityGroupIngress";
    event(minute, call, CLI, json!({"requestParameters": request}))
}

fn ssh() -> Question {
    let path = "ingress.tcp 22 from 0.0.0.0/0";
    question("security-group-rules/nodes", Some("sg-1"), Some(path))
}

#[test]
fn later_calls_about_other_fields_and_resources_take_no_blame() {
    let mut failed = opened(7, "sg-1", 22, "");
    failed.has_failed = true;
    let events = vec![
        opened(9, "sg-1", 443, ""),
        opened(8, "sg-2", 22, "sg-1"),
        failed,
        opened(6, "sg-1", 22, ""),
        opened(5, "sg-1", 22, ""),
    ];
    assert_eq!(who(&ssh(), events).unwrap(), "user-6");
}

#[test]
fn a_change_that_eksup_has_since_written_over_takes_no_blame() {
    let mut own = opened(9, "sg-1", 22, "");
    own.is_eksups = true;
    let answer = who(&ssh(), vec![own, opened(5, "sg-1", 22, "")]);
    assert!(answer.unwrap_err().contains("eksup's own"));
}

#[test]
fn what_is_gone_is_known_by_the_call_that_made_it() {
    let made = |minute, id: &str, env: &str| {
        let tags = json!([{"key": "eksup:env", "value": env}, {"key": "eksup:address", "value": "nat-gateway/a"}]);
        let rest = json!({"requestParameters": {"TagSpecification": {"Tag": tags}}, "responseElements": {"natGatewayId": id}});
        event(minute, "ec2:CreateNatGateway", OWN, rest)
    };
    let deleted = |minute, id: &str| {
        let request = json!({"DeleteNatGatewayRequest": {"NatGatewayId": id}});
        event(
            minute,
            "ec2:DeleteNatGateway",
            CLI,
            json!({"requestParameters": request}),
        )
    };
    let events = vec![
        deleted(9, "nat-2"),
        deleted(8, "nat-1"),
        made(2, "nat-2", "other"),
        made(1, "nat-1", "shop"),
    ];
    let lost = question("nat-gateway/a", None, None);
    assert_eq!(who(&lost, events).unwrap(), "user-8");
}

#[test]
fn a_search_that_is_cut_short_never_says_that_there_is_no_event() {
    let (question, mut search) = (ssh(), Search::default());
    assert_eq!(search.next(&[&question]), Some((Lookup::Writes, None)));
    let more = || Some("more".to_owned());
    search.add(Lookup::Writes, vec![opened(9, "sg-2", 22, "")], more());
    assert!(
        search
            .answer(&question, None)
            .unwrap_err()
            .contains("more events")
    );

    let mut asked = Vec::new();
    while let Some((lookup, _)) = search.next(&[&question]) {
        let is_first = asked.is_empty();
        asked.push(lookup);
        let page = Vec::from_iter(is_first.then(|| opened(3, "sg-1", 22, "")));
        search.add(lookup, page, more().filter(|_| is_first));
    }
    assert_eq!(asked.len(), question.calls.len(), "{asked:?}");
    assert_eq!(search.answer(&question, None).unwrap().tool, "the AWS CLI");
}

#[test]
fn iam_is_looked_up_where_it_logs() {
    let role = question(
        "role/cluster",
        Some("arn:aws:iam::1:role/p/name"),
        Some("trust"),
    );
    assert_eq!((&*role.region, &*ssh().region), ("us-east-1", "eu-west-1"));
}

#[test]
fn every_kind_in_aws_has_its_calls() {
    let in_kubernetes = ["aws-auth", "helm-release", "job", "k8s"];
    for kind in crate::kinds::managed() {
        assert_eq!(
            calls::is_of_aws(kind),
            !in_kubernetes.contains(&kind),
            "{kind}"
        );
    }
}

#[test]
fn a_field_of_an_object_is_its_managers() {
    let image = json!({"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: {"f:image": {}}}}});
    let own = json!({"f:spec": {"f:args": {}}, "f:metadata": {"f:labels": {"f:a.io/b": {}}}});
    let entries = json!([
        {"manager": "eksup", "time": "2026-01-02T00:00:00Z", "fieldsV1": own},
        {"manager": "kubectl-set", "time": "2026-01-01T00:00:00Z", "fieldsV1": image},
    ]);
    let object = Object::from(json!({"metadata": {"managedFields": entries}}));
    let ask = |path| object.author_of(&FieldChange::new(path, Value::Null, Value::Null));
    assert_eq!(
        ask("spec.containers[web].image").unwrap().tool,
        "kubectl-set"
    );
    assert!(
        ask("spec.containers[web-2].image")
            .unwrap_err()
            .contains("removed")
    );
    assert!(
        ask("metadata.labels.a.io/b")
            .unwrap_err()
            .contains("eksup last applied")
    );
}
