use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::patience::Patience;
use super::{Execution, Run};
use crate::pace::Backoff;
use crate::{
    Activity, Address, Class, Event, Fault, Footprint, Pace, Pass, Purpose, Result, Usual,
};

/// The work on one resource, as its provider sees it.
pub struct Step {
    run: Run,
    address: Address,
    purpose: Purpose,
    footprint: Arc<Footprint>,
    usual: Usual,
    began: Instant,
    waiting_on: Mutex<String>,
    patience: Mutex<Patience>,
    pub(super) activity: Activity,
}

impl Step {
    pub(super) fn new(
        execution: &Execution<'_>,
        address: &Address,
        activity: Activity,
        usual: Usual,
    ) -> Self {
        Self {
            run: execution.run.clone(),
            address: address.clone(),
            purpose: execution.purpose,
            footprint: execution.footprint.clone(),
            usual,
            began: Instant::now(),
            waiting_on: Mutex::default(),
            patience: Mutex::default(),
            activity,
        }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn key(&self) -> String {
        self.address.key().to_owned()
    }

    pub fn pace(&self) -> Pace {
        self.run.pace
    }

    /// Whether the whole environment is going, so that nothing need be spared or drained.
    pub fn is_teardown(&self) -> bool {
        self.purpose == Purpose::Teardown
    }

    /// Whether a successor follows what this step deletes.
    pub fn is_replacement(&self) -> bool {
        self.activity == Activity::Replace
    }

    /// A fresh reading, which shares nothing with earlier ones.
    pub fn pass(&self) -> Pass {
        Pass::new(self.purpose, self.footprint.clone())
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Whether it has been stuck for longer than `patience`, counted from the first of the calls in
    /// a row that gave this patience.
    pub fn has_outlasted(&self, patience: Duration) -> bool {
        let mut running = self.patience.lock().unwrap_or_else(PoisonError::into_inner);
        running.spent(patience, Instant::now()) > self.pace().scaled(patience)
    }

    /// It has a good reason to wait, so whatever stops it next is timed afresh.
    pub fn renew_patience(&self) {
        *self.patience.lock().unwrap_or_else(PoisonError::into_inner) = Patience::default();
    }

    /// Tells the user something that they should keep, or know of.
    pub fn notice(&self, message: impl Into<String>) {
        (self.run.events)(Event::Notice {
            address: self.address.clone(),
            message: message.into(),
        });
    }

    /// Waits one poll, saying what on. Fails at the step's deadline, and when the run is stopped.
    pub async fn wait(&self, on: &str) -> Result<()> {
        self.wait_with(on, tokio::time::sleep(self.poll_interval()))
            .await
    }

    /// Fails if the run was stopped or has lost its right to write. Ask again after a long wait.
    pub fn permit_write(&self) -> Result<()> {
        if self.run.stop.is_cancelled() {
            return Err(Fault::interrupted());
        }
        (self.run.gate)()
    }

    pub(super) fn usual(&self) -> Duration {
        match self.activity {
            Activity::Create | Activity::Replace => self.usual.create,
            Activity::Update => self.usual.update,
            Activity::Delete => self.usual.delete,
            Activity::Adopt | Activity::Release | Activity::Wait => Duration::ZERO,
        }
    }

    pub(super) fn poll_interval(&self) -> Duration {
        self.run.pace.poll(self.elapsed(), self.usual())
    }

    pub(super) async fn wait_with(&self, on: &str, pause: impl Future<Output = ()>) -> Result<()> {
        if self.elapsed() > self.usual.deadline {
            let minutes = self.elapsed().as_secs().div_ceil(60);
            let colon = if on.is_empty() { "" } else { ": " };
            return Err(Fault::new(
                Class::TimedOut,
                format!("gave up after {minutes} min{colon}{on}"),
            )
            .with_hint(
                "the cloud may still be working on it; run the command again to go on waiting",
            ));
        }
        let previous = {
            let mut waiting_on = self
                .waiting_on
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            std::mem::replace(&mut *waiting_on, on.to_owned())
        };
        if previous != on && !on.is_empty() {
            (self.run.events)(Event::Waiting {
                address: self.address.clone(),
                on: on.to_owned(),
            });
        }
        self.run
            .stop
            .run_until_cancelled(pause)
            .await
            .ok_or_else(Fault::interrupted)
    }

    /// Waits out a fault that may pass, or returns one that will not.
    pub(super) async fn recover(&self, backoff: &mut Backoff, fault: Fault) -> Result<()> {
        let on = fault.message.clone();
        let delay = backoff.after(fault)?;
        self.wait_with(&on, tokio::time::sleep(delay)).await
    }

    /// Repeats a read, or a write that is safe to repeat, while its failures may pass.
    pub async fn retry<T, F: Future<Output = Result<T>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let mut backoff = self.run.pace.backoff();
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(fault) => self.recover(&mut backoff, fault).await?,
            }
        }
    }
}
