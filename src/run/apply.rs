//! Running plans under the lock, and keeping how long they took.

use std::sync::Arc;
use std::time::{Duration, Instant};

use eksup_engine::{Class, Graph, Outcome, Plan, Run, Timing};
use eksup_model::stack::Finding;

use super::context::Context;
use super::lock::Locker;
use super::session::Session;
use crate::base::error::{Error, Result, about, by_cause, finding_of};
use crate::base::flags::LockOptions;
use crate::report::progress::Progress;
use crate::report::view::Conclusion;

/// How long calls in flight may take after a stop. GitHub kills a cancelled job after ten seconds.
const GRACE: Duration = Duration::from_secs(5);

/// Runs one command's plans, which may be several.
pub struct Applier<'a> {
    pub context: &'a Context,
    pub session: &'a Session,
    pub locker: Locker<'a>,
    /// Several environments share the output, so each line names its own.
    pub is_shared: bool,
    began: Option<Instant>,
    timings: Vec<Timing>,
    has_failed_wait: bool,
}

impl<'a> Applier<'a> {
    pub fn new(
        context: &'a Context,
        session: &'a Session,
        command: &str,
        lock: LockOptions,
    ) -> Self {
        Self {
            context,
            session,
            locker: Locker::new(context, &session.aws, command, lock),
            is_shared: false,
            began: None,
            timings: Vec::new(),
            has_failed_wait: false,
        }
    }

    /// Runs `work`, and then frees the lock if `work` took it, however it ended.
    pub async fn run<T>(mut self, work: impl AsyncFnOnce(&mut Self) -> Result<T>) -> Conclusion<T> {
        let interrupt = &self.context.interrupt;
        let _tidying = interrupt.hold().await;
        let overdue = async {
            interrupt.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        let result = tokio::select! {
            result = Box::pin(work(&mut self)) => result,
            () = overdue => Err(Error::Stopped),
        };
        self.locker.release().await;
        Conclusion {
            environment: self.session.env().clone(),
            began: self.began,
            timings: self.timings,
            has_failed_wait: self.has_failed_wait,
            result,
        }
    }

    pub async fn execute(&mut self, graph: &Graph, plan: &Plan) -> Outcome {
        let offset = self.began.get_or_insert_with(Instant::now).elapsed();
        let (context, env) = (self.context, self.session.env());
        let progress = Progress::new(context.view, context.pace, env, self.is_shared, plan);
        let progress = Arc::new(progress);
        let sink = progress.clone();
        let run = Run {
            pace: context.pace,
            stop: context.interrupt.stop.clone(),
            gate: self.locker.gate(),
            events: Arc::new(move |event| sink.show(&event)),
        };
        let outcome = tokio::select! {
            outcome = run.execute(&self.session.registry, graph, plan) => outcome,
            never = progress.keep_alive() => match never {},
        };
        self.has_failed_wait = (outcome.failures.iter())
            .any(|(_, fault)| matches!(fault.class, Class::Unhealthy | Class::TimedOut));
        // What waited for no step of its own plan waited for the end of the plan before.
        let previous = self.timings.iter().max_by_key(|timing| timing.end);
        let previous = previous.map(|timing| timing.address.clone());
        let has_run = |input: &&_| outcome.timings.iter().any(|one| one.address == **input);
        self.timings
            .extend(outcome.timings.iter().map(|timing| Timing {
                start: timing.start + offset,
                end: timing.end + offset,
                after: (timing.after.as_ref().filter(has_run).or(previous.as_ref())).cloned(),
                address: timing.address.clone(),
            }));
        outcome
    }
}

/// Fails with every step's fault. Steps that share one, as after a lost lock, are named together.
pub fn require_complete(context: &Context, outcome: &Outcome) -> Result<()> {
    let failures =
        (outcome.failures.iter()).map(|(address, fault)| (finding_of(fault), address.to_string()));
    let mut problems: Vec<_> = (by_cause(failures).into_iter())
        .map(|(cause, addresses)| about(addresses.join(", "), cause))
        .collect();
    if problems.is_empty() && context.interrupt.stop.is_cancelled() && !outcome.is_complete() {
        return Err(Error::Stopped);
    }
    if !outcome.skipped.is_empty() {
        let message = format!("{} further step(s) did not run", outcome.skipped.len());
        problems.push(Finding::new(
            message,
            "nothing was rolled back; run the command again to resume",
        ));
    }
    Error::unless_empty(problems)
}
