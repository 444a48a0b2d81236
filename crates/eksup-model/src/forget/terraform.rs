//! `import` blocks with which Terraform or OpenTofu takes over what eksup lets go of.

use std::collections::BTreeSet;

use eksup_engine::{Kind, Resource};

use crate::Environment;
use crate::kinds::compute::{
    AutoScalingGroup, EventRule, FargateProfile, LaunchTemplate, NodeGroup, PlacementGroup, Queue,
    Schedule,
};
use crate::kinds::dns::{Certificate, DnsRecord};
use crate::kinds::eks::{
    AccessEntry, Addon, Cluster, IdentityProvider, Key, LogGroup, PodIdentity,
};
use crate::kinds::iam::{InstanceProfile, OidcProvider, Permissions, Role, User};
use crate::kinds::network::{
    EgressOnlyGateway, ElasticIp, FlowLog, InternetGateway, NatGateway, Route, RouteTable,
    SecurityGroup, Subnet, Vpc, VpcEndpoint, VpcRange,
};

/// The kinds that the AWS provider imports by the id that eksup has for them, with its type.
const BY_ID: [(&str, &str); 21] = [
    (AutoScalingGroup::NAME, "autoscaling_group"),
    (Certificate::NAME, "acm_certificate"),
    (Cluster::NAME, "eks_cluster"),
    (EgressOnlyGateway::NAME, "egress_only_internet_gateway"),
    (ElasticIp::NAME, "eip"),
    (EventRule::NAME, "cloudwatch_event_rule"),
    (FlowLog::NAME, "flow_log"),
    (InternetGateway::NAME, "internet_gateway"),
    (LaunchTemplate::NAME, "launch_template"),
    (LogGroup::NAME, "cloudwatch_log_group"),
    (NatGateway::NAME, "nat_gateway"),
    (OidcProvider::NAME, "iam_openid_connect_provider"),
    (Queue::NAME, "sqs_queue"),
    (Route::NAME, "route"),
    (RouteTable::NAME, "route_table"),
    (Schedule::NAME, "autoscaling_schedule"),
    (SecurityGroup::NAME, "security_group"),
    (Subnet::NAME, "subnet"),
    (Vpc::NAME, "vpc"),
    (VpcEndpoint::NAME, "vpc_endpoint"),
    (VpcRange::NAME, "vpc_ipv4_cidr_block_association"),
];

/// The file, and how many blocks it has. The same resources always give the same text.
pub fn import_blocks(env: &Environment, resources: &[Resource]) -> (String, usize) {
    let mut text = format!(
        "# What eksup managed as {env}.\n\
         # `terraform plan -generate-config-out=generated.tf` drafts a resource block for each.\n\
         # A security group's rules come with the group. Load balancers stay their controller's.\n"
    );
    let mut targets = BTreeSet::new();
    for resource in resources {
        let mut blocks = Blocks {
            key: resource.address.key(),
            all: Vec::new(),
        };
        blocks.of(env, resource);
        for (target, id) in blocks.all {
            let numbered = (2..).map(|number| format!("{target}_{number}"));
            let mut candidates = [target.clone()].into_iter().chain(numbered);
            let target = candidates
                .find(|one| !targets.contains(one))
                .unwrap_or_default();
            let id = serde_json::Value::from(id)
                .to_string()
                .replace("${", "$${")
                .replace("%{", "%%{");
            text.push_str(&format!("\nimport {{\n  to = {target}\n  id = {id}\n}}\n"));
            targets.insert(target);
        }
    }
    (text, targets.len())
}

/// The blocks of one resource, each as its target and its id.
struct Blocks<'a> {
    key: &'a str,
    all: Vec<(String, String)>,
}

impl Blocks<'_> {
    /// `detail` tells apart several of one type.
    fn add(&mut self, resource_type: &str, detail: &str, id: impl Into<String>) {
        let words = [self.key, detail].join(" ").to_lowercase();
        let words: Vec<_> = (words.split(|c: char| !c.is_ascii_alphanumeric()))
            .filter(|word| !word.is_empty())
            .collect();
        let name = words.join("_");
        let start = if name.starts_with(char::is_alphabetic) {
            ""
        } else {
            "_"
        };
        self.all
            .push((format!("aws_{resource_type}.{start}{name}"), id.into()));
    }

    fn of(&mut self, env: &Environment, resource: &Resource) {
        let id = &resource.id;
        if let Some((_, resource_type)) = BY_ID
            .iter()
            .find(|(kind, _)| *kind == resource.address.kind())
        {
            self.add(resource_type, "", id);
        }
        if let Some(table) = resource
            .of_kind::<Subnet>()
            .and_then(|live| live.spec.route_table_id)
        {
            self.add("route_table_association", "", format!("{id}/{table}"));
        }
        if let Some(live) = resource.of_kind::<PlacementGroup>() {
            self.add("placement_group", "", live.spec.name);
        }
        if let Some(live) = resource.of_kind::<AutoScalingGroup>() {
            for hook in live.spec.lifecycle_hooks.keys() {
                self.add("autoscaling_lifecycle_hook", hook, format!("{id}/{hook}"));
            }
        }
        if let Some(live) = resource.of_kind::<EventRule>() {
            for arn in &live.spec.targets {
                self.add(
                    "cloudwatch_event_target",
                    "",
                    format!("{id}/{}", EventRule::target_id(arn)),
                );
            }
        }
        if let Some(live) = resource.of_kind::<Key>() {
            self.add("kms_key", "", last_part(id));
            for alias in &live.spec.aliases {
                self.add("kms_alias", last_part(alias), alias);
            }
        }
        if let Some(DnsRecord {
            zone,
            host,
            target,
            ipv6_target,
            ..
        }) = resource.of_kind().map(|live| live.spec)
        {
            let kinds = [("A", !target.is_empty()), ("AAAA", ipv6_target.is_some())];
            for (kind, _) in kinds.into_iter().filter(|(_, exists)| *exists) {
                self.add("route53_record", kind, format!("{zone}_{host}_{kind}"));
            }
        }
        self.of_iam(resource);
        self.of_eks(env, resource);
    }

    fn of_iam(&mut self, resource: &Resource) {
        if let Some(live) = resource.of_kind::<InstanceProfile>() {
            self.add("iam_instance_profile", "", live.spec.name.name);
        }
        if let Some(live) = resource.of_kind::<Role>() {
            self.principal("role", &live.output.name, &live.spec.permissions);
        }
        if let Some(live) = resource.of_kind::<User>() {
            self.principal("user", &live.output.name, &live.spec.permissions);
        }
    }

    fn principal(&mut self, kind: &str, name: &str, permissions: &Permissions) {
        self.add(&format!("iam_{kind}"), "", name);
        for arn in BTreeSet::from_iter(&permissions.managed) {
            self.add(
                &format!("iam_{kind}_policy_attachment"),
                last_part(arn),
                format!("{name}/{arn}"),
            );
        }
        for policy in permissions.inline.keys() {
            self.add(
                &format!("iam_{kind}_policy"),
                policy,
                format!("{name}:{policy}"),
            );
        }
    }

    fn of_eks(&mut self, env: &Environment, resource: &Resource) {
        let (cluster, id) = (env.cluster_name(), &resource.id);
        match resource.address.kind() {
            NodeGroup::NAME => self.add("eks_node_group", "", format!("{cluster}:{id}")),
            FargateProfile::NAME => self.add("eks_fargate_profile", "", format!("{cluster}:{id}")),
            PodIdentity::NAME => self.add(
                "eks_pod_identity_association",
                "",
                format!("{cluster},{}", last_part(id)),
            ),
            _ => {}
        }
        if let Some(live) = resource.of_kind::<Addon>() {
            self.add("eks_addon", "", format!("{cluster}:{}", live.spec.name));
        }
        if let Some(live) = resource.of_kind::<IdentityProvider>() {
            self.add(
                "eks_identity_provider_config",
                "",
                format!("{cluster}:{}", live.spec.name),
            );
        }
        if let Some(AccessEntry {
            principal,
            policies,
            ..
        }) = resource.of_kind().map(|live| live.spec)
        {
            self.add("eks_access_entry", "", format!("{cluster}:{principal}"));
            for name in policies.keys() {
                let policy = format!(
                    "arn:{}:eks::aws:cluster-access-policy/{name}",
                    env.partition().id()
                );
                self.add(
                    "eks_access_policy_association",
                    name,
                    format!("{cluster}#{principal}#{policy}"),
                );
            }
        }
    }
}

fn last_part(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or_default()
}
