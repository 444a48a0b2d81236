//! Deleting one resource and waiting until it is gone, or letting go of it.

use std::time::Duration;

use futures::future::join_all;

use super::{Execution, Step};
use crate::{Activity, Class, Removal, Resource, Result, Status};

/// Reads that may show a resource as sound after its delete began, before the call is repeated.
const STALE_READS: usize = 5;
/// How often, and how far apart, a run looks for a deleted resource to leave its listing.
const STALE_LISTINGS: usize = 15;
const STALE_LISTING: Duration = Duration::from_secs(2);

impl Execution<'_> {
    pub(super) async fn release_all(&self, released: &[Resource]) {
        let may_go_on = self.outcome().is_complete();
        join_all(released.iter().map(|resource| async move {
            if !may_go_on {
                return self.skip(&resource.address);
            }
            let step = self.begin(&resource.address, Activity::Release, resource.spec.usual());
            let release = step.retry(|| self.registry.release(resource, &step));
            let result = release.await.map(|()| Some(resource.id.clone()));
            self.end(&step, None, result);
        }))
        .await;
    }

    pub(super) async fn remove(&self, resource: &Resource, step: &Step) -> Result<()> {
        self.remove_or_report(resource, step, || ()).await
    }

    /// The next plan would count on a deleted resource that is still listed. The delete has
    /// succeeded, so neither a read that fails nor a listing that stays fails the step.
    async fn await_unlisted(&self, deleted: &Resource, step: &Step) -> Result<()> {
        let remover = self.registry.remover(deleted.address.kind())?;
        for _ in 0..STALE_LISTINGS {
            let listed = remover.list(&step.pass()).await;
            let is_listed = listed.is_ok_and(|all| all.iter().any(|one| one.id == deleted.id));
            let pause = tokio::time::sleep(step.pace().scaled(STALE_LISTING));
            if !is_listed || step.wait_with("the delete to show", pause).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    async fn turns_out_gone(&self, live: &Resource, step: &Step) -> Result<bool> {
        let remover = self.registry.remover(live.address.kind())?;
        for _ in 0..STALE_LISTINGS {
            match step.retry(|| remover.read(live, step)).await {
                Ok(None) => return Ok(true),
                Ok(Some(_)) => {}
                // A stale read leads on to its details, which are denied as the delete was.
                Err(fault) if fault.class == Class::Denied => {}
                Err(_) => break,
            }
            let pause = tokio::time::sleep(step.pace().scaled(STALE_LISTING));
            if step.wait_with("", pause).await.is_err() {
                break;
            }
        }
        Ok(false)
    }

    /// Calls `blocked` whenever something else stands in the way.
    pub(super) async fn remove_or_report(
        &self,
        resource: &Resource,
        step: &Step,
        blocked: impl Fn(),
    ) -> Result<()> {
        let remover = self.registry.remover(resource.address.kind())?;
        let mut backoff = self.run.pace.backoff();
        let mut live = resource.clone();
        let mut stale_reads_left = 0;
        loop {
            if live.status == Status::Deleting || stale_reads_left > 0 {
                stale_reads_left -= usize::from(live.status != Status::Deleting);
                step.wait_with("", remover.pause(&live, step.poll_interval()))
                    .await?;
            } else {
                match remover.delete(&live, step).await {
                    // A teardown reads everything again at its end, so its stages need not wait.
                    Ok(Removal::Gone) if step.is_teardown() => return Ok(()),
                    Ok(Removal::Gone) => return self.await_unlisted(&live, step).await,
                    Ok(Removal::Started) => stale_reads_left = STALE_READS,
                    // The SDK repeats a call whose reply was lost, and a policy that goes by tags
                    // or by a path refuses to delete what is already gone.
                    Err(fault) if fault.class == Class::Denied => {
                        let is_gone = self.turns_out_gone(&live, step).await?;
                        return if is_gone { Ok(()) } else { Err(fault) };
                    }
                    Err(fault) => {
                        if fault.class == Class::Blocked {
                            blocked();
                        }
                        step.recover(&mut backoff, fault).await?;
                    }
                }
            }
            match step.retry(|| remover.read(&live, step)).await? {
                Some(found) => live = found,
                None => return Ok(()),
            }
        }
    }
}
