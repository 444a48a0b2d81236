//! CloudFormation stacks that hold what eksup would adopt, and how to make them let go.

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::{Action, Address, Kind, Plan};
use serde::Deserialize;
use serde_json::Value;

use crate::Tags;
use crate::kinds::compute::{AutoScalingGroup, FargateProfile, LaunchTemplate, NodeGroup};
use crate::kinds::eks::{AccessEntry, Addon, Cluster, IdentityProvider, LogGroup, PodIdentity};
use crate::kinds::iam::{InstanceProfile, OidcProvider, Role};
use crate::makers::STACK_TAG;
use crate::stack::Finding;

/// A longer template has to come from S3.
const LONGEST_TEMPLATE_BODY: usize = 51_200;

/// A resource that a plan adopts, as CloudFormation would know it.
pub struct Adopted {
    pub address: Address,
    resource_type: &'static str,
    /// The spellings of its physical id.
    pub ids: Vec<String>,
    /// The stack that its tag names, which may be long gone.
    pub tagged_stack: Option<String>,
}

impl Adopted {
    pub fn all(plan: &Plan, cluster: &str) -> Vec<Self> {
        let own = |id: &str| vec![id.to_owned()];
        // The documentation gives a slash for some types whose stacks show a bar.
        let child = |name: &str| {
            ['/', '|']
                .map(|sign| format!("{cluster}{sign}{name}"))
                .into()
        };
        let mut all = Vec::new();
        all.extend(Self::of(plan, "AWS::EKS::Cluster", |_, one: &Cluster| {
            (own(cluster), &one.tags)
        }));
        all.extend(Self::of(
            plan,
            "AWS::EKS::Nodegroup",
            |id, one: &NodeGroup| (child(id), &one.tags),
        ));
        all.extend(Self::of(
            plan,
            "AWS::EKS::FargateProfile",
            |id, one: &FargateProfile| (child(id), &one.tags),
        ));
        all.extend(Self::of(plan, "AWS::EKS::Addon", |_, one: &Addon| {
            (child(&one.name), &one.tags)
        }));
        all.extend(Self::of(
            plan,
            "AWS::EKS::AccessEntry",
            |_, one: &AccessEntry| (vec![format!("{}|{cluster}", one.principal)], &one.tags),
        ));
        all.extend(Self::of(
            plan,
            "AWS::EKS::IdentityProviderConfig",
            |_, one: &IdentityProvider| (vec![format!("{}|{cluster}|oidc", one.name)], &one.tags),
        ));
        all.extend(Self::of(
            plan,
            "AWS::EKS::PodIdentityAssociation",
            |id, one: &PodIdentity| (own(id), &one.tags),
        ));
        all.extend(Self::of(
            plan,
            "AWS::Logs::LogGroup",
            |id, one: &LogGroup| (own(id), &one.tags),
        ));
        all.extend(Self::of(
            plan,
            "AWS::EC2::LaunchTemplate",
            |id, one: &LaunchTemplate| (own(id), &one.tags),
        ));
        all.extend(Self::of(
            plan,
            "AWS::AutoScaling::AutoScalingGroup",
            |id, one: &AutoScalingGroup| (own(id), &one.tags),
        ));
        all.extend(Self::of(
            plan,
            "AWS::IAM::OIDCProvider",
            |id, one: &OidcProvider| (own(id), &one.tags),
        ));
        all.extend(Self::of(plan, "AWS::IAM::Role", |_, one: &Role| {
            (own(&one.name.name), &one.tags)
        }));
        all.extend(Self::of(
            plan,
            "AWS::IAM::InstanceProfile",
            |_, one: &InstanceProfile| (own(&one.name.name), &one.tags),
        ));
        all
    }

    fn of<K: Kind>(
        plan: &Plan,
        resource_type: &'static str,
        identify: impl for<'a> Fn(&str, &'a K) -> (Vec<String>, &'a Tags),
    ) -> Vec<Self> {
        let adopted = (plan.wanted::<K>()).filter(|one| one.action == Some(Action::Adopt));
        let each = adopted.filter_map(|planned| {
            let live = planned.live?;
            let (ids, tags) = identify(&live.id, &live.spec);
            Some(Self {
                address: planned.address.clone(),
                resource_type,
                ids,
                tagged_stack: tags.get(STACK_TAG).cloned(),
            })
        });
        each.collect()
    }

    /// The CDK makes clusters and profiles through custom resources.
    fn is(&self, resource: &StackResource) -> bool {
        (resource.resource_type == self.resource_type
            || resource.resource_type.starts_with("Custom::"))
            && self.ids.contains(&resource.physical_id)
    }
}

/// A stack that has not been deleted.
#[derive(Clone, Debug, Default)]
pub struct Stack {
    pub name: String,
    pub is_nested: bool,
    pub is_protected: bool,
    /// The names of its parameters.
    pub parameters: Vec<String>,
    /// In JSON or YAML, after any transform.
    pub template: String,
    /// Those that still exist.
    pub resources: Vec<StackResource>,
}

#[derive(Clone, Debug)]
pub struct StackResource {
    pub logical_id: String,
    pub physical_id: String,
    pub resource_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Template {
    resources: BTreeMap<String, Declaration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Declaration {
    deletion_policy: Option<Value>,
}

/// What a plan says of one stack.
#[derive(Debug, PartialEq)]
pub enum Hold {
    /// Deleting it would delete something that is adopted, or that this needs.
    Deletes(Finding),
    /// It retains everything, but an update of it could still undo eksup's changes.
    Retains(Finding),
}

impl Stack {
    /// `None` if it holds nothing that is adopted.
    pub fn hold(&self, adopted: &[Adopted], region: &str) -> Option<Hold> {
        let held = (adopted.iter()).filter(|one| self.resources.iter().any(|own| one.is(own)));
        let held = Vec::from_iter(held.map(|one| one.address.as_str())).join(", ");
        if held.is_empty() {
            return None;
        }
        let (name, retained) = (&self.name, self.retained());
        // The cluster's role, routes and rules are in its stack too, and it cannot do without them.
        let doomed = (self.resources.iter()).filter(|one| !retained.contains(&one.logical_id));
        let command =
            |verb: &str| format!("aws cloudformation {verb} --region {region} --stack-name {name}");
        Some(match doomed.count() {
            0 => Hold::Retains(Finding::new(
                format!(
                    "the CloudFormation stack {name} still holds {held}. It retains all its resources, but updating it could undo eksup's changes"
                ),
                self.deleting_steps(command),
            )),
            count => Hold::Deletes(Finding::new(
                format!(
                    "the CloudFormation stack {name} holds {held}, and deleting it would delete {count} of its {} resource(s)",
                    self.resources.len()
                ),
                self.retaining_steps(command),
            )),
        })
    }

    /// A template that cannot be read retains nothing, and nor does a policy that has a condition.
    fn retained(&self) -> BTreeSet<String> {
        let template = serde_saphyr::from_str::<Template>(&self.template);
        let all = template.into_iter().flat_map(|one| one.resources);
        let retains = |policy: &Value| policy == "Retain" || policy == "RetainExceptOnCreate";
        (all.filter(|(_, one)| one.deletion_policy.as_ref().is_some_and(retains)))
            .map(|(logical_id, _)| logical_id)
            .collect()
    }

    fn retaining_steps(&self, command: impl Fn(&str) -> String) -> String {
        let name = &self.name;
        if self.is_nested {
            return format!(
                "put `DeletionPolicy: Retain` on every resource in the template of {name}, update the stack that it is nested in, and plan again"
            );
        }
        let download = format!(
            "{} --template-stage Processed --query TemplateBody",
            command("get-template")
        );
        let (file, edit) = if self.template.trim_start().starts_with('{') {
            let file = format!("{name}.json");
            let edit = format!(
                "{download} --output json | jq -c '.Resources[].DeletionPolicy = \"Retain\"' > {file}"
            );
            (file, edit)
        } else {
            let file = format!("{name}.yaml");
            let edit = format!(
                "{download} --output text > {file}\n# Add `DeletionPolicy: Retain` to every resource in {file}."
            );
            (file, edit)
        };
        let added = self.resources.len() * r#""DeletionPolicy":"Retain","#.len();
        let (upload, source) = if self.template.len() + added > LONGEST_TEMPLATE_BODY {
            let url =
                format!("--template-url \"$(aws s3 presign s3://BUCKET/{file} | cut -d'?' -f1)\"");
            (format!("aws s3 cp {file} s3://BUCKET/{file}\n"), url)
        } else {
            (String::new(), format!("--template-body file://{file}"))
        };
        let kept = (self.parameters.iter())
            .map(|key| format!(" ParameterKey={key},UsePreviousValue=true"));
        let kept = String::from_iter(kept);
        let parameters = if kept.is_empty() { "" } else { " --parameters" };
        format!(
            "make it retain them, which changes no resource, and plan again:\n{edit}\n{upload}\
             {} {source} --capabilities CAPABILITY_NAMED_IAM{parameters}{kept}\n{}",
            command("update-stack"),
            command("wait stack-update-complete"),
        )
    }

    fn deleting_steps(&self, command: impl Fn(&str) -> String) -> String {
        if self.is_nested {
            return "take it out of the stack that it is nested in, which now deletes nothing"
                .to_owned();
        }
        let unprotect = (self.is_protected).then(|| {
            format!(
                "{} --no-enable-termination-protection\n",
                command("update-termination-protection")
            )
        });
        format!(
            "leave it alone, or delete it, which now deletes nothing else. A stack goes after those that import its outputs, so the cluster's goes last:\n{}{}",
            unprotect.unwrap_or_default(),
            command("delete-stack")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hold(template: &str, resource_type: &str) -> Option<Hold> {
        let resource = |logical_id: &str, physical_id: &str, resource_type: &str| StackResource {
            logical_id: logical_id.to_owned(),
            physical_id: physical_id.to_owned(),
            resource_type: resource_type.to_owned(),
        };
        let stack = Stack {
            name: "infra".to_owned(),
            template: template.to_owned(),
            resources: vec![
                resource("Eks", "shop", resource_type),
                resource("Role", "r", "AWS::IAM::Role"),
            ],
            ..Stack::default()
        };
        let cluster = Adopted {
            address: Address::new("cluster", "main"),
            resource_type: "AWS::EKS::Cluster",
            ids: vec!["shop".to_owned()],
            tagged_stack: None,
        };
        stack.hold(&[cluster], "eu-west-1")
    }

    #[test]
    fn a_stack_lets_go_only_once_it_retains_every_resource() {
        let yaml = |policy: &str| {
            format!(
                "Resources:\n  Eks:\n    DeletionPolicy: Retain\n    Properties:\n      RoleArn: !GetAtt Role.Arn\n      Name: !Join ['', [!Ref Name]]\n  Role:\n    DeletionPolicy: {policy}\n"
            )
        };
        let json = "{\n\t\"Resources\": {\n\t\t\"Eks\": {\"DeletionPolicy\": \"Retain\"},\n\t\t\"Role\": {\"DeletionPolicy\": \"RetainExceptOnCreate\"}\n\t}\n}";
        for (template, retains) in [
            (&*yaml("Retain"), true),
            (json, true),
            (&yaml("Delete"), false),
            (&yaml("!If [IsProd, Retain, Delete]"), false),
            ("{not a template", false),
        ] {
            for resource_type in ["AWS::EKS::Cluster", "Custom::AWSCDK-EKS-Cluster"] {
                let found = hold(template, resource_type).unwrap();
                assert_eq!(matches!(found, Hold::Retains(_)), retains, "{template}");
            }
        }
    }

    #[test]
    fn a_namesake_of_another_type_is_no_hold() {
        assert_eq!(hold("{}", "AWS::ECS::Cluster"), None);
    }
}
