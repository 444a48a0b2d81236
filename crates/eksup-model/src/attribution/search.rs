//! Which page of CloudTrail to read next, and what the pages so far say.
//!
//! A lookup takes one attribute and gives 50 events, the newest first. Few events list their
//! resources, and a busy account has thousands of writes an hour. So one page of all writes, which
//! answers most questions about a recent change, is followed by pages of single calls.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::event::Event;
use super::{Author, Question};

const LAG: &str = "CloudTrail is about 5 minutes behind";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    Writes,
    Call(&'static str),
}

#[derive(Default)]
struct Progress {
    pages: usize,
    /// The time of the oldest event that was read.
    back_to: Option<Timestamp>,
    /// `None` after the last page.
    token: Option<String>,
}

/// The search of one region.
#[derive(Default)]
pub struct Search {
    /// The newest first.
    events: Vec<Event>,
    progress: BTreeMap<Lookup, Progress>,
}

impl Search {
    /// The next page that could change an answer, with its token.
    pub fn next(&self, questions: &[&Question]) -> Option<(Lookup, Option<&str>)> {
        let open: Vec<_> = (questions.iter().flat_map(|one| self.open_calls(one))).collect();
        if self.progress.is_empty() && open.iter().any(|call| *call != open[0]) {
            return Some((Lookup::Writes, None));
        }
        let pages = |lookup: &Lookup| self.progress.get(lookup).map_or(0, |one| one.pages);
        let lookup = open.into_iter().min_by_key(pages)?;
        let token = (self.progress.get(&lookup)).and_then(|one| one.token.as_deref());
        Some((lookup, token))
    }

    pub fn add(&mut self, lookup: Lookup, page: Vec<Event>, token: Option<String>) {
        let progress = self.progress.entry(lookup).or_default();
        progress.pages += 1;
        progress.back_to = page.last().map(|event| event.time).or(progress.back_to);
        progress.token = token;
        self.events.extend(page);
        // It is stable, which keeps CloudTrail's order within a second.
        (self.events).sort_by_key(|event| std::cmp::Reverse(event.time));
    }

    /// `failure` is why the search ended early, if it did.
    pub fn answer(&self, question: &Question, failure: Option<&str>) -> Result<Author, String> {
        let is_settled = self.open_calls(question).next().is_none();
        match question.latest(&self.events) {
            Some(event) if !event.is_eksups => Ok(event.author()),
            Some(event) if is_settled => Err(format!(
                "the last call that set it was eksup's own, at {:.0}, so the file or what it refers to has changed; {LAG}",
                event.time
            )),
            None if is_settled => Err(format!(
                "CloudTrail has no call that names it and makes this change; {LAG}"
            )),
            _ => Err(failure
                .unwrap_or("CloudTrail has more events than can be read in a few seconds")
                .to_owned()),
        }
    }

    /// The calls of which a later one than the best answer could still be unread.
    fn open_calls(&self, question: &Question) -> impl Iterator<Item = Lookup> {
        let best = question.latest(&self.events).map(|event| event.time);
        let covers = move |lookup| {
            self.progress.get(&lookup).is_some_and(|progress| {
                progress.token.is_none()
                    || (progress.back_to.zip(best)).is_some_and(|(to, at)| to <= at)
            })
        };
        let calls = question.calls.iter().map(|call| Lookup::Call(call));
        calls.filter(move |call| !covers(Lookup::Writes) && !covers(*call))
    }
}
