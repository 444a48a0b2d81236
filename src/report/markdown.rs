//! A plan, or a drift check, as a pull request comment.

use eksup_engine::{Action, Change};

use super::document::{PlanDocument, drift_word, symbol};
use super::field_text::Voice;
use super::{attribution, cost, mermaid, plan_text, sections};
use crate::base::console::inert;

/// GitHub refuses a comment of more than 65,536 characters. The rest is room for whoever posts it.
const LIMIT: usize = 64_000;
/// Kept free for closing a block, and for saying what was left out.
const RESERVE: usize = 400;
/// So that a flood of warnings leaves room for the changes.
const MOST_BULLETS: usize = 40;
const LONGEST_BULLET: usize = 400;
/// Changes of more lines than this are folded, section by section.
const MOST_OPEN_LINES: usize = 40;

pub fn plan(document: &PlanDocument) -> String {
    let tally = document.tally();
    let verdict = match (tally.is_empty(), document.problems().is_empty()) {
        (true, true) => "No changes".to_owned(),
        (false, true) => tally,
        (true, false) => "Blocked".to_owned(),
        (false, false) => format!("Blocked; it would have {tally}"),
    };
    let mut page = Page::new("plan", document, &verdict);
    page.bullets("Take care", plan_text::dangers(document));
    page.finish(document, Voice::Plan)
}

pub fn drift(document: &PlanDocument) -> String {
    let mut page = Page::new("drift", document, &document.drift_verdict());
    let widening = document.widening().map(|change| change.address.to_string());
    page.bullets("Widens access", widening);
    page.finish(document, Voice::Drift)
}

struct Page {
    text: String,
    /// What follows the changes. It is written before them, so that they cannot crowd it out.
    ending: String,
    left_out: Vec<String>,
}

impl Page {
    fn new(command: &str, document: &PlanDocument, verdict: &str) -> Self {
        let env = &document.environment;
        let text = format!(
            "### eksup {command}: {}\n\n**{verdict}.** Account {}, {}.\n",
            code(&env.name),
            env.account,
            env.region
        );
        let mut page = Self {
            text,
            ending: String::new(),
            left_out: Vec::new(),
        };
        let problems = document.problems().into_iter();
        page.bullets(
            "Errors",
            problems.map(|one| match one.hint.as_str() {
                "" => one.message,
                hint => format!("{} (hint: {hint})", one.message),
            }),
        );
        page
    }

    /// Adds `text` whole, if there is room. Bytes are counted, which are never fewer than characters.
    fn push(&mut self, text: &str) -> bool {
        let fits = self.text.len() + self.ending.len() + text.len() + RESERVE <= LIMIT;
        if fits {
            self.text.push_str(text);
        }
        fits
    }

    fn bullets(&mut self, title: &str, items: impl IntoIterator<Item = String>) {
        let items = Vec::from_iter(items);
        if items.is_empty() {
            return;
        }
        self.push(&format!("\n**{title}**\n\n"));
        let bullet = |item: &String| {
            format!(
                "- {}\n",
                code(&item.chars().take(LONGEST_BULLET).collect::<String>())
            )
        };
        let shown = items
            .iter()
            .take(MOST_BULLETS)
            .take_while(|item| self.push(&bullet(item)))
            .count();
        if shown < items.len() {
            self.left_out
                .push(format!("{} under \"{title}\"", items.len() - shown));
        }
    }

    fn finish(mut self, document: &PlanDocument, voice: Voice) -> String {
        let start = self.text.len();
        let warnings = document.warnings.iter().map(|one| one.message.clone());
        self.bullets("Warnings", warnings);
        if voice == Voice::Plan {
            self.bullets("Cost", document.cost.iter().flat_map(cost::lines));
        }
        let notes = plan_text::notes(document)
            .into_iter()
            .map(|(label, text)| format!("{label}: {text}"));
        self.bullets("Notes", notes);
        self.ending = self.text.split_off(start);
        self.changes(document, voice);
        self.text += &std::mem::take(&mut self.ending);

        if !document.changes.is_empty()
            && !self.push(&format!(
                "\n<details><summary>Picture</summary>\n\n```mermaid\n{}```\n\n</details>\n",
                mermaid::picture(document)
            ))
        {
            self.left_out.push("the picture".to_owned());
        }
        if !self.left_out.is_empty() {
            self.text.push_str(&format!(
                "\n_Left out for length: {}. `-o text` shows everything._\n",
                self.left_out.join("; ")
            ));
        }
        self.text
    }

    fn changes(&mut self, document: &PlanDocument, voice: Voice) {
        let all = &document.changes;
        let lines = all
            .iter()
            .map(|one| entry(document, one, voice).lines().count());
        let is_folded = lines.sum::<usize>() > MOST_OPEN_LINES;
        let mut shown = 0;
        for (section, changes) in sections::grouped(all) {
            let title = format!("{} ({})", section.title(), changes.len());
            let (opening, closing) = match is_folded {
                true => (
                    format!("<details><summary>{title}</summary>"),
                    "\n</details>\n",
                ),
                false => (format!("**{title}**"), ""),
            };
            if self.push(&format!("\n{opening}\n\n```diff\n")) {
                shown += changes
                    .iter()
                    .filter(|change| self.push(&entry(document, change, voice)))
                    .count();
                self.text += &format!("```\n{closing}");
            }
        }
        if shown < all.len() {
            let count = format!("{} of {} changes", all.len() - shown, all.len());
            self.left_out.push(count);
        }
    }
}

/// Every line starts with a mark or four spaces, so no value can close the code block.
fn entry(document: &PlanDocument, change: &Change, voice: Voice) -> String {
    let mark = if change.action == Action::Update {
        "!"
    } else {
        symbol(change.action)
    };
    let about = match voice {
        Voice::Plan => plan_text::description(change),
        Voice::Drift => drift_word(change.action).to_owned(),
    };
    let head = format!("{mark} {}  {about}", inert(change.address.as_str()));
    let details = plan_text::details(change, voice, false)
        .into_iter()
        .chain(attribution::lines(document, &change.address))
        .map(|line| format!("      {line}\n"));
    format!("{}\n{}", head.trim_end(), details.collect::<String>())
}

/// As a code span, in which a user's text makes no link, mention or markup.
fn code(text: &str) -> String {
    let text = inert(text);
    let longest_run = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let (fence, pad) = (
        "`".repeat(longest_run + 1),
        if longest_run > 0 { " " } else { "" },
    );
    format!("{fence}{pad}{}{pad}{fence}", text.trim())
}
