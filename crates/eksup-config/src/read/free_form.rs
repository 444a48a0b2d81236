//! Values that are passed on to another program, and so are typed by their looks.

use serde_json::{Number, Value};

use crate::tree::{Data, Node, Origin};

/// With `helm`, what is written in the file means what it would in a values file. Text from a
/// variable or a flag is never read as YAML, which is also the rule of Helm's own `--set`.
pub(crate) fn typed(node: &Node, helm: bool) -> Value {
    let is_literal = node.expansion.is_none() && matches!(node.origin, Origin::File(..));
    match &node.data {
        Data::Null | Data::Broken => Value::Null,
        Data::Scalar { text, quoted } => match quoted {
            true => None,
            false if helm && is_literal => as_helm_reads(text),
            false => typed_without_loss(text),
        }
        .unwrap_or_else(|| text.as_str().into()),
        Data::List(items) => items.iter().map(|item| typed(item, helm)).collect(),
        Data::Map(entries) => (entries.iter())
            .map(|entry| (entry.key.clone(), typed(&entry.value, helm)))
            .collect(),
    }
}

/// The boolean or the number that a text spells. One that would lose digits, such as the image tag
/// `1.10`, stays text.
pub fn typed_without_loss(text: &str) -> Option<Value> {
    match text {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => (text.parse::<Number>().ok())
            .filter(|number| number.to_string() == text)
            .map(Value::Number),
    }
}

/// YAML 1.1, as Go's yaml.v2 resolves it.
fn as_helm_reads(text: &str) -> Option<Value> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            let plain = text.replace('_', "");
            let fraction = || Number::from_f64(plain.parse().ok()?);
            integer(&plain).or_else(fraction).map(Value::Number)
        }
        _ => typed_without_loss(text),
    }
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_lowercase();
    let (digits, radix) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)))
        .filter(|_| unsigned != "0")
        .unwrap_or((&unsigned, 10));
    let size = u64::from_str_radix(digits, radix).ok();
    let size = i128::from(size.filter(|_| !digits.starts_with('+'))?);
    Number::from_i128(if text.starts_with('-') { -size } else { size })
}
