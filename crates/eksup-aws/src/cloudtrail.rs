//! Reads CloudTrail's event history, within its rate limit and a few seconds.

use std::time::Duration;

use aws_sdk_cloudtrail::types::{LookupAttribute, LookupAttributeKey};
use aws_smithy_types::DateTime;
use eksup_engine::{Class, Fault, Result};
use eksup_model::attribution::{Event, Lookup, Question, Search};
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until, timeout};

use crate::Account;
use crate::error::OrFault;

/// An account may make two lookups a second in a region. That is no poll, so no pace shortens it.
const WINDOW: Duration = Duration::from_millis(1050);
const CALLS_IN_WINDOW: usize = 2;
const MOST_CALLS: usize = 10;
const PATIENCE: Duration = Duration::from_secs(8);

impl Account {
    /// Looks in this region until each question has its answer. The fault is what ended that early.
    pub async fn search_events(
        &self,
        questions: &[&Question],
        since: Option<Timestamp>,
    ) -> (Search, Option<Fault>) {
        let mut search = Search::default();
        let work = async {
            let (mut ends, mut last) = (Vec::<Instant>::new(), Ok(()));
            while let Some((lookup, token)) =
                search.next(questions).filter(|_| ends.len() < MOST_CALLS)
            {
                if let Some(earlier) = ends.len().checked_sub(CALLS_IN_WINDOW) {
                    sleep_until(ends[earlier] + WINDOW).await;
                }
                let page = Box::pin(self.event_page(lookup, token, since)).await;
                ends.push(Instant::now());
                last = page.map(|(events, token)| search.add(lookup, events, token));
                if last
                    .as_ref()
                    .is_err_and(|fault| fault.class != Class::Transient)
                {
                    break;
                }
            }
            last
        };
        let late = |_| {
            Err(Fault::fatal(format!(
                "CloudTrail did not answer in {} s",
                PATIENCE.as_secs()
            )))
        };
        let fault = timeout(PATIENCE, work).await.unwrap_or_else(late).err();
        (search, fault)
    }

    async fn event_page(
        &self,
        lookup: Lookup,
        token: Option<&str>,
        since: Option<Timestamp>,
    ) -> Result<(Vec<Event>, Option<String>)> {
        let (key, value) = match lookup {
            Lookup::Writes => (LookupAttributeKey::ReadOnly, "false"),
            Lookup::Call(name) => (LookupAttributeKey::EventName, name),
        };
        let attribute = (LookupAttribute::builder().attribute_key(key)).attribute_value(value);
        // The SDK's own retries would go past the limit.
        let request = (self.cloudtrail_once().lookup_events())
            .lookup_attributes(attribute.build().or_fault()?)
            .set_start_time(since.map(|time| DateTime::from_secs(time.as_second())))
            .set_next_token(token.map(str::to_owned));
        let page = request.send().await.or_fault()?;
        let records = page
            .events()
            .iter()
            .filter_map(|one| one.cloud_trail_event());
        Ok((records.filter_map(Event::parse).collect(), page.next_token))
    }
}
