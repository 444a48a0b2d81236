//! The last look, at the real nodes, before a run deletes node groups or Fargate profiles.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use eksup_aws::Aws;
use eksup_engine::{Class, Fault, Probe, Result, Status};
use eksup_kube::Kube;
use eksup_model::kinds::compute::Room;
use eksup_model::scheduling::{Cluster, ClusterObjects};
use futures::future::try_join_all;
use jiff::Timestamp;

use super::prober::Prober;

/// How long a Ready node may take to get its drivers' labels and devices, and deleted pods to go.
const PATIENCE: Duration = Duration::from_mins(2);
/// Each look lists every pod.
const PAUSE: Duration = Duration::from_secs(5);

/// The cluster's objects, and which of these Auto Scaling groups each instance is in.
pub async fn read(
    aws: &Aws,
    kube: &Kube,
    groups: &[&String],
) -> Result<(ClusterObjects, BTreeMap<String, String>)> {
    let members = try_join_all(groups.iter().map(|name| aws.group_members(name)));
    let (objects, members) = tokio::try_join!(kube.scheduling_objects(), members)?;
    let members = (groups.iter().zip(members))
        .flat_map(|(name, (_, ids))| ids.into_iter().map(move |id| (id, (*name).clone())));
    Ok((objects, members.collect()))
}

#[async_trait]
impl Probe<Room> for Prober {
    async fn probe(&self, room: &Room) -> Result<(Status, ())> {
        let groups: Vec<_> = room.groups.iter().map(|(_, name)| name).collect();
        let (objects, members) = read(&self.aws, &self.kube, &groups).await?;
        let stranded = Cluster::new(&objects, &members).stranded_without(room);
        let starting = objects.starting_node(Timestamp::now());
        let is_lacking = !stranded.is_empty() && starting.is_none();
        let is_hopeless = self.is_out_of_patience("room", is_lacking, PATIENCE);
        let Some(first) = stranded.first() else {
            return Ok((Status::Ready, ()));
        };
        let (pod, reason) = (&first.pod, &first.reason);
        if is_hopeless {
            let cause = &first.cause;
            let message = format!(
                "{cause} stays, because {pod} has nowhere else to run: {}",
                reason.message
            );
            // Not `Unhealthy`: everything still serves, so there is no cause to look for.
            return Err(Fault::new(Class::Fatal, message).with_hint(format!(
                "{}; then run `eksup up` again. If an autoscaler, Karpenter or Auto Mode is to add the nodes, \
                 first move the pods with `kubectl drain`",
                reason.hint
            )));
        }
        tokio::time::sleep(self.aws.pace().scaled(PAUSE)).await;
        let on = match starting {
            Some(node) => format!("the node {node} to be Ready"),
            None => format!("a place for {pod}"),
        };
        Ok((Status::Settling(on), ()))
    }
}
