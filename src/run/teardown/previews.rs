//! The previews that go with an environment.

use super::Teardown;

use eksup_aws::StoredRecord;
use eksup_engine::Remark;
use eksup_model::kinds::dns;
use eksup_model::record::{Record, State};

use crate::base::error::{Error, Result, about};
use crate::base::flags::LockOptions;
use crate::run::apply::Applier;

use crate::run::session::Session;

/// On an existing cluster, which stays, a preview must be taken down like any environment.
pub(super) async fn remove_preview(host: &Applier<'_>, name: &str) -> Result<Vec<Remark>> {
    let (context, session) = (host.context, host.session);
    let aws = (session.aws.environment(name)).running_on(session.cluster.clone());
    let preview = Session::new(aws, Some(session.env().name.clone()));
    let mut applier = Applier::new(context, &preview, "down", LockOptions::default());
    applier.is_shared = true;
    let work = async |applier: &mut Applier<'_>| {
        applier.locker.take().await?;
        let stored = preview.aws.stored_record().await?;
        let mut teardown = context
            .until_stopped(Teardown::plan(&preview, stored, false))
            .await?;
        Error::unless_empty(teardown.document.problems())?;
        if let Some(record) = &mut teardown.record {
            record.state = State::Deleting;
            preview
                .aws
                .announce_writes(&mut teardown.stored, record)
                .await?;
        }
        Box::pin(teardown.remove(applier)).await
    };
    match applier.run(work).await.result {
        Err(error) if !matches!(error, Error::Stopped) => {
            let each = error.findings().into_iter();
            Err(Error::Problems(
                each.map(|one| about(format!("the preview {name}"), one))
                    .collect(),
            ))
        }
        result => result,
    }
}

/// A preview's objects go with the cluster, but its records and certificates must be looked for.
pub(super) fn include_previews_dns<'a>(
    record: &mut Record,
    previews: impl Iterator<Item = &'a StoredRecord>,
) {
    for preview in previews.filter_map(|stored| stored.record().ok().flatten()) {
        let mut footprint = preview.memory.footprint;
        footprint
            .0
            .retain(|kind, _| dns::KINDS.contains(&kind.as_str()));
        record.memory.footprint.merge(&footprint);
    }
}
