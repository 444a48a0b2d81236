use crate::base::error::Result;
use crate::base::flags::{LockOptions, TimelineOptions};
use crate::report::sleep::Woken;
use crate::run::Context;
use crate::run::sleep::wake;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lock: LockOptions,
    #[command(flatten)]
    timeline: TimelineOptions,
}

pub async fn run(context: &Context, options: &Options) -> Result<()> {
    let end = Box::pin(wake::run(context, options.lock)).await?;
    let mut details = Woken::details(end.result.as_ref().ok().and_then(Option::as_ref));
    if end.result.is_err() {
        details["wasAsleep"].take();
    }
    context.view.conclude(&end, &options.timeline, details);
    let (name, elapsed) = (&end.environment.name, end.elapsed());
    context.view.text(match end.result? {
        Some(woken) => woken.text(name, elapsed),
        None => format!("{name} is not asleep, so nothing was changed."),
    });
    Ok(())
}
