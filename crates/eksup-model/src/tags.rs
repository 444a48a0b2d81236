//! The ownership tags. They are a stored format.

use std::collections::BTreeMap;

pub type Tags = BTreeMap<String, String>;

pub const ENVIRONMENT: &str = "eksup:env";
pub const ADDRESS: &str = "eksup:address";
/// Only on IAM objects, which belong to no region.
pub const REGION: &str = "eksup:region";
/// On a cluster that is not named after its environment. It holds the cluster's name, so that a
/// copy of these tags on another cluster means nothing.
pub const CLUSTER: &str = "eksup:cluster";
/// On what `--adopt` took over. Such a resource keeps its own `Name` tag, or its lack of one.
pub const ORIGIN: &str = "eksup:origin";
pub const ADOPTED: &str = "adopted";
/// On a group that Cluster Autoscaler scales. Its value is the environment's name.
pub const AUTOSCALE: &str = "eksup:autoscale";
/// Starts the tags from which Cluster Autoscaler learns what a node of an empty group would be like.
pub const NODE_TEMPLATE: &str = "k8s.io/cluster-autoscaler/node-template/";

/// The writes that turn a resource's tags into the wanted ones.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct TagEdits {
    pub set: Tags,
    pub remove: Vec<String>,
}

impl TagEdits {
    /// The edits among `changes` to the map field at `path`, such as `tags` or `labels`.
    pub fn of(path: &str, changes: &[eksup_engine::FieldChange]) -> Self {
        let mut edits = Self::default();
        for change in changes {
            match (change.key_in(path), change.after.as_str()) {
                (Some(key), Some(value)) => {
                    drop(edits.set.insert(key.to_owned(), value.to_owned()))
                }
                (Some(key), None) => edits.remove.push(key.to_owned()),
                (None, _) => {}
            }
        }
        edits
    }
}
