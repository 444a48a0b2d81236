use eksup_config::Scheme::{self, Internal, InternetFacing};

use super::*;
use crate::Environment;

fn zone(id: &str, name: &str, vpc: Option<&str>) -> Zone {
    Zone {
        id: id.to_owned(),
        name: name.to_owned(),
        is_private: vpc.is_some(),
        vpcs: vpc.into_iter().map(str::to_owned).collect(),
        name_servers: Vec::new(),
    }
}

fn chosen(host: &str, scheme: Scheme, named: &[&str], current: &[&str]) -> String {
    let owned = |all: &[&str]| Vec::from_iter(all.iter().map(|one| (*one).to_owned()));
    let zones = [
        zone("ZCOM", "example.com", None),
        zone("ZDEV", "dev.example.com", None),
        zone("ZOURS", "corp.example.com", Some("vpc-ours")),
        zone("ZTHEIRS", "example.com", Some("vpc-theirs")),
        zone("ZONE", "example.org", None),
        zone("ZTWO", "example.org", None),
    ];
    let choice = ZoneChoice {
        zones: &zones,
        named: &owned(named),
        vpc: Some("vpc-ours"),
        current: owned(current),
    };
    match choice.for_record(host, scheme) {
        Ok(zone) => zone.id.clone(),
        Err(NoZone::Missing) => "missing".to_owned(),
        Err(NoZone::Ambiguous(_)) => "ambiguous".to_owned(),
    }
}

#[test]
fn a_host_goes_into_the_closest_zone_that_answers_for_it() {
    for (host, scheme, zone) in [
        ("example.com", InternetFacing, "ZCOM"),
        ("*.dev.example.com", InternetFacing, "ZDEV"),
        ("mydev.example.com", InternetFacing, "ZCOM"),
        ("a.corp.example.com", InternetFacing, "ZCOM"),
        ("a.corp.example.com", Internal, "ZOURS"),
        ("a.example.com", Internal, "ZCOM"),
        ("a.example.net", InternetFacing, "missing"),
        ("a.example.org", InternetFacing, "ambiguous"),
    ] {
        assert_eq!(chosen(host, scheme, &[], &[]), zone, "{host}");
    }
}

#[test]
fn the_file_chooses_a_zone_and_a_later_zone_moves_nothing() {
    assert_eq!(
        chosen("a.example.org", InternetFacing, &["ZTWO"], &["ZONE"]),
        "ZTWO"
    );
    assert_eq!(
        chosen("a.example.com", Internal, &["ZTHEIRS", "ZCOM"], &[]),
        "ZTHEIRS"
    );
    assert_eq!(
        chosen("a.example.org", InternetFacing, &[], &["ZONE"]),
        "ZONE"
    );
    assert_eq!(
        chosen("a.dev.example.com", InternetFacing, &[], &["ZCOM"]),
        "ZCOM"
    );
}

#[test]
fn the_nearest_caa_records_decide() {
    let records = [
        ("example.com", r#"0 issue "ca.example.net""#),
        ("a.example.com", r#"0 issue "Amazon.com; note=1""#),
        ("a.example.com", r#"0 issuewild ";""#),
        ("b.example.com", r#"0 iodef "mailto:ca@example.com""#),
    ];
    let mut all = caa::Records::new();
    for (name, value) in records {
        all.entry(name.to_owned())
            .or_default()
            .push(value.to_owned());
    }
    let forbidding = |name| caa::forbidding(name, &all);
    assert_eq!(forbidding("c.example.com"), Some("example.com"));
    assert_eq!(forbidding("x.a.example.com"), None);
    assert_eq!(forbidding("*.a.example.com"), Some("a.example.com"));
    assert_eq!(forbidding("b.example.com"), None);
}

#[test]
fn derived_names() {
    assert_eq!(names::marker("example.com"), "_eksup.example.com");
    assert_eq!(
        names::marker("*.example.com"),
        "_eksup-wildcard.example.com"
    );
    let long = format!("{}.shop.example.com", "a".repeat(60));
    assert_eq!(names::common_name(&long), "eksup.shop.example.com");
    assert_eq!(names::common_name("*.example.com"), "*.example.com");
}

#[test]
fn a_marker_tells_environments_of_one_name_apart() {
    let marker = Marker {
        environment: "pr-1".to_owned(),
        region: "eu-west-1".to_owned(),
        cluster: "shop".to_owned(),
        key: "a.example.com".to_owned(),
        target: "alb".to_owned(),
    };
    assert_eq!(
        marker.values().join(" "),
        r#""heritage=eksup" "environment=pr-1" "region=eu-west-1" "cluster=shop" "key=a.example.com" "target=alb""#
    );
    let set = RecordSet {
        name: "_eksup.a.example.com".to_owned(),
        kind: "TXT".to_owned(),
        values: marker.values(),
        ..RecordSet::default()
    };
    let env = |name: &str, region: &str| Environment {
        name: name.to_owned(),
        region: region.to_owned(),
        account: String::new(),
        cluster: None,
    };
    let found = Occupants::of("a.example.com", [&set]);
    assert!(found.obstacles(&env("pr-1", "eu-west-1")).is_empty());
    assert_eq!(found.obstacles(&env("pr-1", "us-east-1")).len(), 1);
    assert!(marker.goes_with(&env("shop", "eu-west-1")));
    assert!(!marker.goes_with(&env("shop", "us-east-1")));
}
