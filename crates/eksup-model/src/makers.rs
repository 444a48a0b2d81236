//! Which tool seems to manage a cluster. Only CloudFormation leaves a sure mark, and even that can
//! outlive its stack, so this is for advice and never decides what may be deleted.

use std::fmt;

use crate::{Tags, tags};

const EKSCTL_PREFIX: &str = "alpha.eksctl.io/";
pub(crate) const STACK_TAG: &str = "aws:cloudformation:stack-name";
/// Terraform ends a `name_prefix` with a timestamp of 18 digits and a counter of 8 hex digits.
const TIMESTAMP_DIGITS: usize = 18;
const COUNTER_DIGITS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Maker {
    /// With the environment's name.
    Eksup(String),
    Eksctl,
    /// With the stack's name. The CDK works through stacks too.
    CloudFormation(String),
    /// Or OpenTofu.
    Terraform,
    /// The console, the AWS CLI, or a tool that left no sign.
    Unknown,
}

impl Maker {
    /// `names` are those of the cluster's role and node groups, or their ARNs.
    pub fn of(tags: &Tags, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let says_terraform = |(key, value): (&String, &String)| {
            let mut words = [key, value].into_iter().map(|text| text.to_lowercase());
            words.any(|text| text.contains("terraform") || text.contains("opentofu"))
        };
        if let Some(environment) = tags.get(tags::ENVIRONMENT) {
            Self::Eksup(environment.clone())
        } else if tags.keys().any(|key| key.starts_with(EKSCTL_PREFIX)) {
            Self::Eksctl
        } else if let Some(stack) = tags.get(STACK_TAG) {
            Self::CloudFormation(stack.clone())
        } else if tags.iter().any(says_terraform)
            || (names.into_iter()).any(|name| has_generated_suffix(name.as_ref()))
        {
            Self::Terraform
        } else {
            Self::Unknown
        }
    }
}

fn has_generated_suffix(name: &str) -> bool {
    let start = name.len().checked_sub(TIMESTAMP_DIGITS + COUNTER_DIGITS);
    let suffix = start.map(|start| name.as_bytes()[start..].split_at(TIMESTAMP_DIGITS));
    suffix.is_some_and(|(timestamp, counter)| {
        timestamp.starts_with(b"20")
            && timestamp.iter().all(u8::is_ascii_digit)
            && counter.iter().all(u8::is_ascii_hexdigit)
    })
}

/// A sentence about "the cluster", without its full stop.
impl fmt::Display for Maker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Eksup(name) => write!(f, "eksup manages it, as the environment {name}"),
            Self::Eksctl => f.write_str("eksctl seems to manage it"),
            Self::CloudFormation(stack) => {
                write!(f, "the CloudFormation stack {stack} seems to manage it")
            }
            Self::Terraform => f.write_str("Terraform or OpenTofu seems to manage it"),
            Self::Unknown => f.write_str(
                "it bears no tool's marks: the console or the CLI may have made it, or Terraform",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn maker(pairs: &[(&str, &str)], role: &str) -> Maker {
        let tags = (pairs.iter()).map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
        Maker::of(&tags.collect(), [role])
    }

    #[test]
    fn each_tool_is_known_by_its_marks() {
        let stack = (STACK_TAG, "eksctl-shop-cluster");
        let eksctl = ("alpha.eksctl.io/cluster-name", "shop");
        assert_eq!(maker(&[stack, eksctl], "role"), Maker::Eksctl);
        assert_eq!(maker(&[stack], ""), Maker::CloudFormation(stack.1.into()));
        assert_eq!(maker(&[("ManagedBy", "Terraform")], ""), Maker::Terraform);
        let generated = "role/shop-cluster-2026010112000012340000000a";
        assert_eq!(maker(&[], generated), Maker::Terraform);
        assert_eq!(maker(&[], &"é".repeat(20)), Maker::Unknown);
    }
}
