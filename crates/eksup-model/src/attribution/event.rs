//! A CloudTrail event, reduced to who made the call and what it mentions.
//!
//! Each service spells its requests in its own way there, and none documents how, so an event is
//! searched for words and is never read by path.

use std::collections::BTreeSet;

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Author;

/// What eksup's own calls carry in their user agent, after `app/`.
pub const APP_NAME: &str = "eksup";
const LONGEST_TOOL: usize = 60;

/// What these hold is written to the resource, and so does not say which resource that is.
const PAYLOADS: [&str; 9] = [
    "ippermissions",
    "labels",
    "launchtemplatedata",
    "securitygrouprule",
    "tagkeys",
    "tags",
    "tagset",
    "tagspecificationset",
    "taints",
];

/// Marks in a user agent, in lower case. Most tools name their SDK first, so the order matters.
const TOOLS: [(&str, &str); 9] = [
    ("opentofu", "OpenTofu"),
    ("pulumi", "Pulumi"),
    ("terraform", "Terraform"),
    ("eksctl", "eksctl"),
    ("cloudformation.amazonaws.com", "CloudFormation"),
    ("console.", "the console"),
    ("aws-cli/", "the AWS CLI"),
    ("boto3/", "boto3"),
    ("cluster-autoscaler", "Cluster Autoscaler"),
];

#[derive(Clone, Debug)]
pub struct Event {
    pub time: Timestamp,
    pub(super) service: String,
    pub(super) operation: String,
    pub(super) has_failed: bool,
    pub(super) is_eksups: bool,
    who: String,
    tool: String,
    /// What identifies the resource, with the parts of each ARN. A name can occur twice.
    names: Vec<String>,
    /// Every key and value of the request, in lower case.
    words: BTreeSet<String>,
    /// The values of the reply, among which a create has its resource's id.
    pub(super) returned: Vec<String>,
}

impl Event {
    /// `record` is the JSON text that CloudTrail calls `CloudTrailEvent`.
    pub fn parse(record: &str) -> Option<Self> {
        let record: Value = serde_json::from_str(record).ok()?;
        let (identity, agent) = (&record["userIdentity"], record["userAgent"].as_str());
        let who = ["arn", "invokedBy", "principalId"].map(|key| identity[key].as_str());
        let agent = agent.unwrap_or_default();
        let mut event = Self {
            time: record["eventTime"].as_str()?.parse().ok()?,
            service: record["eventSource"].as_str()?.split('.').next()?.into(),
            operation: record["eventName"].as_str()?.to_owned(),
            has_failed: !record["errorCode"].is_null(),
            is_eksups: (agent.split([' ', ']']))
                .any(|one| one.strip_prefix("app/") == Some(APP_NAME)),
            who: who.into_iter().flatten().next().unwrap_or("someone").into(),
            tool: tool(agent, record["sessionCredentialFromConsole"] == "true"),
            names: Vec::new(),
            words: BTreeSet::new(),
            returned: Vec::new(),
        };
        event.read_request(&record["requestParameters"], true);
        values(&record["responseElements"], &mut event.returned);
        // A rule that is revoked by its id is described only in the reply.
        if event.operation.starts_with("Revoke") {
            (event.words).extend(event.returned.iter().map(|one| one.to_lowercase()));
        }
        Some(event)
    }

    fn read_request(&mut self, value: &Value, is_name: bool) {
        match value {
            Value::Null => {}
            Value::Array(items) => (items.iter()).for_each(|item| self.read_request(item, is_name)),
            Value::Object(fields) => {
                for (key, inner) in fields {
                    let key = key.to_lowercase();
                    // Auto Scaling names the group inside each tag.
                    let is_name = (is_name && !PAYLOADS.contains(&&*key)) || key == "resourceid";
                    self.words.insert(key);
                    self.read_request(inner, is_name);
                }
            }
            scalar => {
                let text = scalar.as_str().map_or(scalar.to_string(), str::to_owned);
                // What was a part of the URL is logged as it was sent. A DNS name ends in a dot.
                let text = percent_decode_str(&text).decode_utf8_lossy();
                let text = text.trim_end_matches('.').replace(r"\052", "*");
                let parts = (text.split(':').chain(text.split([':', '/', ',']))).chain([&*text]);
                let parts: BTreeSet<_> = parts.map(str::to_owned).collect();
                (self.words).extend(parts.iter().map(|part| part.to_lowercase()));
                self.names.extend(parts.into_iter().filter(|_| is_name));
            }
        }
    }

    pub(super) fn names_all(&self, names: &[String]) -> bool {
        let count = |list: &[String], name| list.iter().filter(|one| *one == name).count();
        (names.iter()).all(|name| count(&self.names, name) >= count(names, name))
    }

    pub(super) fn holds_all(&self, words: &[String]) -> bool {
        (words.iter()).all(|word| self.words.contains(&word.to_lowercase()))
    }

    pub(super) fn author(&self) -> Author {
        Author {
            fields: Vec::new(),
            who: Some(self.who.clone()),
            when: Some(self.time),
            tool: self.tool.clone(),
            call: Some(format!("{}:{}", self.service, self.operation)),
        }
    }
}

fn values(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| values(item, found)),
        Value::Object(fields) => fields.values().for_each(|inner| values(inner, found)),
        Value::String(text) => found.push(text.clone()),
        Value::Number(number) => found.push(number.to_string()),
        Value::Null | Value::Bool(_) => {}
    }
}

/// CloudShell has the console's credentials too, so a tool that names itself comes first.
fn tool(user_agent: &str, is_from_console: bool) -> String {
    let lower = user_agent.to_lowercase();
    let known = TOOLS.iter().find(|(mark, _)| lower.contains(mark));
    let first_word = user_agent.split([' ', '[']).find(|word| !word.is_empty());
    let name = (known.map(|(_, name)| *name))
        .or(is_from_console.then_some("the console"))
        .or(first_word);
    let name = name.unwrap_or("an unnamed tool");
    name.chars().take(LONGEST_TOOL).collect()
}
