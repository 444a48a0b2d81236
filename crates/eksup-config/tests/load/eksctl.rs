//! An eksctl file becomes a config that means the same, and no key of it goes missing.

use std::path::Path;

use eksup_config::import::{Imported, eksctl};
use eksup_config::{Overrides, Source};
use serde_json::{Value, json};

use crate::load_with;

const HEAD: &str = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n";
const NAMED: &str = "metadata: {name: shop, region: eu-west-1}\n";
const ROLE: &str = "arn:aws:iam::111122223333:role/ops";

fn import(text: &str) -> Result<Imported, String> {
    let source = Source {
        name: "cluster.yaml",
        bytes: text.as_bytes(),
        base_dir: Path::new("."),
    };
    let draft = eksctl::convert(source, None, None).map_err(|errors| errors.to_string())?;
    Ok(draft.finish().unwrap())
}

/// The config as it loads with these variables, and the keys that were not carried over.
#[track_caller]
fn loaded(text: &str, variables: &[(&str, &str)]) -> (Value, Vec<String>) {
    let imported = import(text).unwrap_or_else(|errors| panic!("{errors}"));
    let pair = |(name, value): &(&str, &str)| ((*name).to_owned(), (*value).to_owned());
    let overrides = Overrides {
        env: variables.iter().map(pair).collect(),
        ..Overrides::default()
    };
    let config =
        load_with(&imported.config, &overrides).unwrap_or_else(|errors| panic!("{errors}"));
    let mut keys: Vec<_> = imported.left_out.into_iter().map(|note| note.key).collect();
    assert!(
        keys.iter()
            .all(|key| imported.config.contains(&format!("# - {key}:")))
    );
    keys.sort();
    (json!(config), keys)
}

#[track_caller]
fn converted(body: &str) -> (Value, Vec<String>) {
    loaded(&format!("{HEAD}{NAMED}{body}"), &[])
}

#[track_caller]
fn assert_holds(config: &Value, expected: Value) {
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(config.pointer(pointer), Some(value), "{pointer}");
    }
}

#[test]
fn sizes_follow_each_other_as_in_eksctl() {
    for (given, sizes) in [
        ("", [2, 2, 2]),
        ("desiredCapacity: 5", [5, 5, 5]),
        ("desiredCapacity: 0", [0, 0, 1]),
        ("minSize: 1", [1, 1, 1]),
        ("maxSize: 9", [2, 2, 9]),
        ("minSize: 1, desiredCapacity: 4", [1, 4, 4]),
    ] {
        let (config, _) = converted(&format!("managedNodeGroups: [{{name: a, {given}}}]"));
        let found = ["min", "desired", "max"].map(|key| config["nodeGroups"]["a"][key].clone());
        assert_eq!(json!(found), json!(sizes), "{given}");
    }
}

#[test]
fn no_node_starts_that_the_file_did_not_ask_for() {
    for body in [
        "",
        "fargateProfiles: [{name: a}]",
        "fargateProfiles: [{name: eks-a, selectors: [{namespace: kube-system}]}]",
    ] {
        assert_holds(&converted(body).0, json!({"/nodeGroups/main/desired": 0}));
    }
}

#[test]
fn every_key_that_is_not_read_is_named() {
    let (config, left_out) = converted(
        "gitops: {flux: {gitProvider: github}}
nonsense:
vpc: {nat: {gateway: Several}, clusterEndpoints: {privateAcess: true}}
nodeGroups:
  - name: a
    INSTANCETYPE: c5.large
    desiredCapacity: [3]
    ssh: {alow: true}
    tags: {Name: mine, team: shop}
    iam: {withAddonPolicies: {ebs: true, efs: false, teleport: true}}
",
    );
    let expected = [
        "gitops",
        "nodeGroups[0].desiredCapacity",
        "nodeGroups[0].iam.withAddonPolicies.teleport",
        "nodeGroups[0].ssh.alow",
        "nodeGroups[0].tags.Name",
        "nonsense",
        "vpc.clusterEndpoints.privateAcess",
        "vpc.nat.gateway",
    ];
    assert_eq!(left_out, expected);
    let kept = json!({"/nodeGroups/a/instanceTypes": ["c5.large"], "/nodeGroups/a/tags": {"team": "shop"}});
    assert_holds(&config, kept);
}

#[test]
fn variables_stay_variables() {
    let text = format!(
        "{HEAD}metadata: {{name: ${{CLUSTER}}, region: $REGION, version: \"${{VERSION:-1.34}}\"}}
availabilityZones: [${{REGION}}a, '${{ZONES[1]}}']
managedNodeGroups:
  - name: ${{CLUSTER}}-ng
    instanceType: ${{TYPE:=m5.large}}
    desiredCapacity: ${{COUNT}}
    maxSize: 9
    preBootstrapCommands: ['echo ${{HOME}} $$']
    iam:
      attachPolicy:
        Statement: {{Effect: Allow, Action: 's3:*', Resource: 'arn:aws:s3:::${{CLUSTER}}/${{aws:userid}}'}}
"
    );
    let variables = [
        ("CLUSTER", "shop"),
        ("REGION", "eu-west-1"),
        ("TYPE", "c5.large"),
        ("ZONES_1", "eu-west-1b"),
        ("COUNT", "4"),
    ];
    let (config, left_out) = loaded(&text, &variables);
    assert_eq!(left_out, [""; 0]);
    let expected = json!({
        "/name": "shop",
        "/cluster/version": "1.34",
        "/network/zones": ["eu-west-1a", "eu-west-1b"],
        "/nodeGroups/ng/min": 4,
        "/nodeGroups/ng/desired": 4,
        "/nodeGroups/ng/instanceTypes": ["c5.large"],
        "/nodeGroups/ng/userData/before/0/content": "#!/bin/bash\necho ${HOME} $$",
        "/nodeGroups/ng/role/statements/0/resources": ["arn:aws:s3:::shop/${aws:userid}"],
    });
    assert_holds(&config, expected);
}

#[test]
fn versions_names_and_images_of_real_files() {
    let of = |version: &str, family: &str| {
        let metadata = format!("metadata: {{name: Shop_Prod, version: {version}}}");
        let groups = format!(
            "managedNodeGroups: [{{name: a, instanceType: m6g.large, amiFamily: {family}}}]"
        );
        let (config, left_out) = loaded(&format!("{HEAD}{metadata}\n{groups}"), &[]);
        assert_holds(
            &config,
            json!({"/name": "shop-prod", "/cluster/name": "Shop_Prod"}),
        );
        json!([
            config["cluster"]["version"],
            config["nodeGroups"]["a"]["amiType"],
            left_out.len()
        ])
    };
    assert_eq!(of("1.40", "Ubuntu2204"), json!(["1.40", "UBUNTU_2204", 0]));
    assert_eq!(of("1.32", "AmazonLinux2"), json!(["1.32", "AL2_ARM_64", 0]));
    assert_eq!(of("1.30", "AmazonLinux2"), json!([null, "AL2023", 2]));
    assert_eq!(of("auto", "Bottlerocket"), json!([null, "BOTTLEROCKET", 0]));
    assert_eq!(of("latest", "Ubuntu2004"), json!([null, "UBUNTU_2404", 2]));
}

#[test]
fn a_file_may_have_anchors_other_documents_and_windows_line_ends() {
    let text = format!(
        "\u{feff}kind: Namespace\n---\n{HEAD}{NAMED}nodeGroups:
  - &base {{name: a, volumeSize:\t30}}
  - <<: *base
    name: b
    taints: {{gpu: 'true:NoExecute', spot: NoSchedule}}
"
    );
    let (config, left_out) = loaded(&text.replace('\n', "\r\n"), &[]);
    assert_eq!(left_out, ["document 1"]);
    let taints = json!({"gpu": {"value": "true", "effect": "NoExecute"}, "spot": {"value": null, "effect": "NoSchedule"}});
    assert_holds(
        &config,
        json!({"/nodeGroups/b/disk/size": 30, "/nodeGroups/b/taints": taints}),
    );
}

#[test]
fn a_vpc_with_only_public_subnets_holds_the_control_plane_too() {
    let (config, _) = converted(
        "vpc: {id: vpc-1, subnets: {public: {eu-west-1a: {id: subnet-a}, two: {id: subnet-b}}}}
managedNodeGroups: [{name: a}, {name: b, subnets: [two]}]",
    );
    let expected = json!({
        "/network/controlPlaneSubnets": ["subnet-a", "subnet-b"],
        "/nodeGroups/a/subnets": ["public"],
        "/nodeGroups/b/subnets": ["subnet-b"],
    });
    assert_holds(&config, expected);
}

#[test]
fn an_addon_gets_the_role_that_was_made_for_its_service_account() {
    let (config, left_out) = converted(
        "iam:
  serviceAccounts:
    - metadata: {name: ebs-csi-controller-sa, namespace: kube-system}
      roleName: disks
      roleOnly: true
      wellKnownPolicies: {ebsCSIController: true}
addons:
  - {name: aws-ebs-csi-driver, serviceAccountRoleARN: 'arn:aws:iam::111122223333:role/disks'}
  - {name: coredns, configurationValues: '{\"replicaCount\": 3}'}",
    );
    assert_eq!(left_out, [""; 0]);
    let expected = json!({
        "/serviceAccounts": {},
        "/addons/aws-ebs-csi-driver/role/name": "disks",
        "/addons/coredns/configuration": {"replicaCount": 3},
    });
    assert_holds(&config, expected);
}

#[test]
fn what_is_left_out_never_widens_access() {
    let (config, left_out) = converted(&format!(
        "iam:
  serviceAccounts:
    - metadata: {{name: denied}}
      attachPolicyARNs: [arn:aws:iam::aws:policy/AmazonS3FullAccess]
      attachPolicy: {{Statement: [{{Effect: Deny, Action: 's3:*', Resource: bucket}}]}}
    - {{metadata: {{name: bounded}}, permissionsBoundary: nonsense}}
    - metadata: {{name: conditional}}
      attachPolicy: {{Statement: [{{Effect: Allow, Action: 's3:*', Resource: '*', Conditions: {{a: b}}}}]}}
  podIdentityAssociations: [{{namespace: a, serviceAccountName: narrowed, roleARN: '{ROLE}', policy: '{{}}'}}]
accessConfig:
  accessEntries:
    - principalARN: {ROLE}
      accessPolicies: [{{policyARN: a/AmazonEKSEditPolicy, accessScope: {{type: namespace}}}}]
nodeGroups:
  - {{name: a, ssh: {{publicKeyName: mine}}}}
  - {{name: b, privateNetworking: '${{PRIVATE}}'}}
"
    ));
    assert_eq!(left_out.len(), 7, "{left_out:?}");
    assert_eq!(config["serviceAccounts"].as_object().unwrap().len(), 1);
    let expected = json!({
        "/serviceAccounts/conditional/role/statements": [],
        "/access/entries/ops/policies": [],
        "/cluster/nodeSecurityGroup/rules": {},
        "/nodeGroups/b/subnets": ["private"],
    });
    assert_holds(&config, expected);
}

#[test]
fn what_cannot_keep_its_meaning_fails_at_its_line() {
    for (body, key) in [
        ("outpost: {controlPlaneInstanceType: m5.large}", "outpost"),
        (
            "vpc: {publicAccessCIDRs: [office]}",
            "vpc.publicAccessCIDRs",
        ),
        (
            "vpc: {subnets: {private: {a: {id: subnet-a}}}}",
            "vpc.subnets",
        ),
        (
            "secretsEncryption: {keyARN: alias/mine}",
            "secretsEncryption.keyARN",
        ),
        (
            "iam: {serviceRolePermissionsBoundary: strict}",
            "iam.serviceRolePermissionsBoundary",
        ),
        (
            "nodeGroups: [{name: a, minSize: 3, maxSize: 2}]",
            "nodeGroups[0].minSize",
        ),
    ] {
        let errors = import(&format!("{HEAD}{NAMED}{body}")).unwrap_err();
        assert!(
            errors.contains(&format!("error: {key}: ")) && errors.contains("cluster.yaml:4:"),
            "{errors}"
        );
    }
    assert!(
        import("version: 1\nname: shop")
            .unwrap_err()
            .contains("no ClusterConfig")
    );
}
