//! A cost in words.

use eksup_model::cost::{Cost, Part};

use crate::base::console::inert;

const LARGEST_PARTS: usize = 4;

/// For a table: `~` marks an estimate, and `+?` a part without a price.
pub fn cell(cost: &Cost) -> String {
    let rough = if cost.estimated_from.is_some() {
        "~"
    } else {
        ""
    };
    format!(
        "{rough}${:.2}{}",
        cost.hourly,
        if cost.complete { "" } else { "+?" }
    )
}

/// The total and its change, the largest parts, and whatever makes the figure uncertain.
pub fn lines(cost: &Cost) -> Vec<String> {
    if cost.parts.is_empty() && cost.monthly_change == Some(0.0) {
        return Vec::new();
    }
    let change = match cost.monthly_change {
        Some(0.0) => "no change".to_owned(),
        Some(change) if change == cost.monthly => "all new".to_owned(),
        Some(change) => format!(
            "{}${:.2} a month",
            if change < 0.0 { '-' } else { '+' },
            change.abs()
        ),
        None => "the change is unknown".to_owned(),
    };
    let bound = if cost.complete { "" } else { "at least " };
    let total = format!(
        "{bound}${:.2} an hour, ${:.2} a month ({change}), before traffic",
        cost.hourly, cost.monthly
    );

    let largest = largest(cost);
    let unpriced = cost.parts.iter().filter(|part| part.monthly.is_none());
    let unknown: Vec<_> = unpriced.map(counted).collect();
    let rest = [
        (!largest.is_empty()).then(|| format!("largest, a month: {}", largest.join(", "))),
        (!unknown.is_empty()).then(|| format!("price unknown: {}", unknown.join(", "))),
        cost.estimated_from
            .map(|source| format!("an estimate, from {source}")),
    ];
    [total]
        .into_iter()
        .chain(rest.into_iter().flatten())
        .map(|line| inert(&line))
        .collect()
}

/// The dearest parts, each with its price for a month.
pub fn largest(cost: &Cost) -> Vec<String> {
    let with_price = |part: &Part| Some(format!("{} ${:.0}", counted(part), part.monthly?));
    let priced = cost.parts.iter().filter_map(with_price);
    priced.take(LARGEST_PARTS).collect()
}

pub(super) fn counted(part: &Part) -> String {
    match part.quantity {
        1 => part.name.clone(),
        quantity => format!("{quantity} x {}", part.name),
    }
}
