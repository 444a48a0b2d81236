//! What Auto Mode runs, for the cost and for whether it can be turned off.

use eksup_engine::Result;
use eksup_model::facts::auto_mode::{AutoModeFacts, stack_of};
use eksup_model::kinds::eks::AutoMode;

use super::Query;

pub(super) async fn gather(query: &Query<'_>) -> Result<AutoModeFacts> {
    let aws = query.aws;
    let mut facts = AutoModeFacts::default();
    if query.inventory.get::<AutoMode>(AutoMode::KEY).is_none() {
        return Ok(facts);
    }
    facts.instances = aws.auto_mode_instances().await?;
    facts
        .instances
        .retain(|one| matches!(&*one.state, "pending" | "running"));
    if query.config.auto_mode.is_none() {
        let (mut balancers, volumes) =
            tokio::try_join!(aws.load_balancers(|_| true), aws.auto_mode_volumes())?;
        balancers.retain(|one| stack_of(aws.cluster(), &one.tags).is_some());
        facts.load_balancers = balancers;
        facts.volumes = volumes
            .into_iter()
            .filter_map(|one| one.volume_id)
            .collect();
    }
    Ok(facts)
}
