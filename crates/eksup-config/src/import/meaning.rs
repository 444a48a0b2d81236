//! What the loader makes of a draft, whose variables have no values yet.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{emit, variables};
use crate::error::Problem;
use crate::formats::Format;
use crate::shape::{Kind, ROOT, Shape};
use crate::tree::{below, child};
use crate::{Config, ConfigError, ConfigErrors, Overrides, read, resolve, rules};

pub(super) struct Meaning {
    pub config: Option<Config>,
    pub errors: Vec<ConfigError>,
    /// The bytes that were read to find it out.
    pub cost: usize,
}

pub(super) fn of(config: &Value, kept: &BTreeSet<String>) -> Meaning {
    let mut filler = Filler {
        kept,
        has_vpc: config["network"]["vpc"].is_string(),
        region: (config["region"].as_str())
            .filter(|region| Format::Region.read(region).is_ok())
            .unwrap_or("us-east-1"),
        seen: Vec::new(),
        unknown: Vec::new(),
    };
    let filled = filler.fill(config, &ROOT, "").unwrap_or_default();
    let text = emit::document(&filled, &BTreeSet::new());
    let (config, mut problems) = load(&text);
    problems.retain(|problem| {
        let is_about = |path: &String| below(&problem.path, path).is_some();
        !filler.unknown.iter().any(is_about)
    });
    Meaning {
        config,
        errors: ConfigErrors::new("the imported config", &text, problems).errors,
        cost: text.len(),
    }
}

/// As [`crate::load`], but with the config also where it has errors.
fn load(text: &str) -> (Option<Config>, Vec<Problem>) {
    let read = (read::text(text.as_bytes()).map_err(|problem| vec![problem]))
        .and_then(|text| read::read(&text, &Overrides::default(), |_| true));
    match read {
        Ok((mut config, mut report)) => {
            resolve::resolve(&mut config, &mut report);
            rules::check(&config, &mut report);
            (Some(config), report.finish().err().unwrap_or_default())
        }
        Err(problems) => (None, problems),
    }
}

/// Puts a stand-in in the place of each value that has a variable, so that the rest can be checked.
struct Filler<'a> {
    kept: &'a BTreeSet<String>,
    has_vpc: bool,
    region: &'a str,
    /// Equal texts get equal stand-ins, and others do not.
    seen: Vec<String>,
    /// The paths of those values.
    unknown: Vec<String>,
}

impl Filler<'_> {
    fn fill(&mut self, value: &Value, shape: &Shape, path: &str) -> Option<Value> {
        if shape.verbatim || !variables::are_in(value, self.kept) {
            return Some(value.clone());
        }
        match value {
            Value::Array(items) => {
                // The rules report a list's items at the list.
                if (items.iter()).any(|one| one.is_string() && variables::are_in(one, self.kept)) {
                    self.unknown.push(path.to_owned());
                }
                let inner = shape.child("").unwrap_or(shape);
                let items = items.iter().enumerate();
                let items = items.filter_map(|(at, item)| self.fill(item, inner, &child(path, at)));
                Some(items.collect())
            }
            Value::Object(map) => {
                let entries = map.iter().filter_map(|(key, item)| {
                    let filled = match shape.child(key) {
                        Some(inner) => self.fill(item, inner, &child(path, key))?,
                        None => item.clone(),
                    };
                    Some((key.clone(), filled))
                });
                Some(Value::Object(entries.collect()))
            }
            _ => {
                self.unknown.push(path.to_owned());
                self.stand_in(value.as_str()?, shape).map(Value::from)
            }
        }
    }

    /// `None` for a number or a choice, whose default suits the keys around it better than a guess.
    fn stand_in(&mut self, text: &str, shape: &Shape) -> Option<String> {
        let number = (self.seen.iter().position(|one| one == text)).unwrap_or_else(|| {
            self.seen.push(text.to_owned());
            self.seen.len() - 1
        });
        let format = match shape.kind {
            // Zones and ARNs are compared with the region.
            Kind::Text(Some(Format::Region)) => return None,
            Kind::Text(Some(format)) => format,
            Kind::List { ref item, .. } => return self.stand_in(text, item),
            Kind::Text(None) | Kind::Free => return Some(format!("x{number}")),
            _ => return None,
        };
        let (region, account) = (self.region, "111122223333");
        let zone = char::from(b'a' + u8::try_from(number % 26).ok()?);
        let ids = ["vpc", "subnet", "sg", "ami", "snap", "lt", "cr"].into_iter();
        let ids = ids.filter(|kind| *kind != "subnet" || self.has_vpc);
        let of_iam = ["role", "policy", "instance-profile"];
        (of_iam.into_iter())
            .map(|kind| format!("arn:aws:iam::{account}:{kind}/x{number}"))
            .filter(|_| text.starts_with("arn:") || format.read("x").is_err())
            .chain([format!("x{number}")])
            .chain(ids.map(|kind| format!("{kind}-{number:08x}")))
            .chain([
                format!("arn:aws:kms:{region}:{account}:key/x{number}"),
                format!("{region}{zone}"),
                account.to_owned(),
                format!("https://x{number}.example.com"),
                format!("m{number}.large"),
                format!("s3:x{number}"),
            ])
            .find(|candidate| format.read(candidate).is_ok())
    }
}
