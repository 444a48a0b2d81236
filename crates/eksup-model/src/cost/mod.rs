//! What an environment costs while it idles: what it uses, times a price for each thing.

mod auto_mode;
mod estimates;
mod meter;
mod planned;
mod starter;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::kinds::eks::Cluster;
pub use meter::{Meter, Product};
pub use planned::Planned;

/// AWS's own figure for a month.
const HOURS_A_MONTH: f64 = 730.0;

/// How many of each billed thing there are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage(BTreeMap<Meter, u64>);

impl Usage {
    pub fn add(&mut self, meter: Meter, quantity: u64) {
        if quantity > 0 {
            *self.0.entry(meter).or_default() += quantity;
        }
    }

    /// The standard tier is in the control plane's own price.
    pub fn add_tier(&mut self, tier: Option<&str>) {
        if let Some(tier) = tier.filter(|tier| *tier != Cluster::STANDARD_TIER) {
            self.add(Meter::Tier(tier.to_owned()), 1);
        }
    }

    pub fn meters(&self) -> impl Iterator<Item = &Meter> {
        self.0.keys()
    }

    fn quantity(&self, meter: &Meter) -> u64 {
        self.0.get(meter).copied().unwrap_or_default()
    }
}

/// The Pricing API's answers for one region, in dollars an hour, by [`Product::key`].
pub type Prices = BTreeMap<String, f64>;

/// Its JSON form is a contract. Amounts are in US dollars.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    /// Of the parts whose price is known.
    pub hourly: f64,
    pub monthly: f64,
    /// Absent where there is nothing to compare with, or a part that changes has no price.
    pub hourly_change: Option<f64>,
    pub monthly_change: Option<f64>,
    /// Whether every part has a price.
    pub complete: bool,
    /// Where some prices came from, if not from the Pricing API.
    pub estimated_from: Option<&'static str>,
    /// The dearest first, and those without a price last.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Part {
    pub name: String,
    pub quantity: u64,
    pub hourly: Option<f64>,
    pub monthly: Option<f64>,
}

impl Cost {
    /// How much less it is than `hourly`, in an hour and in a month.
    pub fn below(&self, hourly: f64) -> (f64, f64) {
        let saving = (hourly - self.hourly).max(0.0);
        (per_hour(saving), per_month(saving))
    }

    pub fn of(usage: &Usage, before: Option<&Usage>, prices: &Prices) -> Self {
        let quoted = |meter: &Meter| prices.get(&meter.product()?.key()).copied();
        let price = |meter: &Meter| quoted(meter).or_else(|| estimates::hourly(meter));
        let total = |meter: &Meter, quantity: u64| Some(price(meter)? * quantity as f64);

        let mut amounts: Vec<_> = usage
            .meters()
            .map(|meter| (meter, total(meter, usage.quantity(meter))))
            .collect();
        amounts.sort_by(|(_, a), (_, b)| b.unwrap_or(-1.0).total_cmp(&a.unwrap_or(-1.0)));
        let hourly: f64 = amounts.iter().filter_map(|(_, amount)| *amount).sum();

        let all = || {
            usage
                .meters()
                .chain(before.into_iter().flat_map(Usage::meters))
        };
        let change: Option<f64> = before.and_then(|before| {
            if before.0.is_empty() {
                return Some(hourly);
            }
            let meters: std::collections::BTreeSet<_> = all().collect();
            let moved = meters
                .into_iter()
                .filter(|meter| usage.quantity(meter) != before.quantity(meter));
            moved
                .map(|meter| {
                    Some(
                        total(meter, usage.quantity(meter))?
                            - total(meter, before.quantity(meter))?,
                    )
                })
                .sum()
        });
        let part = |(meter, amount): &(&Meter, Option<f64>)| Part {
            name: meter.to_string(),
            quantity: usage.quantity(meter),
            hourly: amount.map(per_hour),
            monthly: amount.map(per_month),
        };
        Self {
            hourly: per_hour(hourly),
            monthly: per_month(hourly),
            hourly_change: change.map(per_hour),
            monthly_change: change.map(per_month),
            complete: amounts.iter().all(|(_, amount)| amount.is_some()),
            estimated_from: all()
                .any(|meter| quoted(meter).is_none() && price(meter).is_some())
                .then_some(estimates::SOURCE),
            parts: amounts.iter().map(part).collect(),
        }
    }
}

/// Adding zero turns a negative zero into the ordinary one.
fn per_hour(hourly: f64) -> f64 {
    (hourly * 10_000.0).round() / 10_000.0 + 0.0
}

fn per_month(hourly: f64) -> f64 {
    (hourly * HOURS_A_MONTH * 100.0).round() / 100.0 + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instance(kind: &str) -> Meter {
        Meter::Instance {
            kind: kind.to_owned(),
            is_spot: false,
        }
    }

    fn usage(items: impl IntoIterator<Item = (Meter, u64)>) -> Usage {
        Usage(items.into_iter().collect())
    }

    #[test]
    fn the_table_prices_a_small_cluster() {
        let small = usage([
            (Meter::ControlPlane, 1),
            (Meter::NatGateway, 1),
            (instance("t3.medium"), 2),
            (Meter::Volume("gp3".into()), 40),
            (Meter::LoadBalancer, 1),
            (Meter::PublicAddress, 3),
        ]);
        let cost = Cost::of(&small, Some(&Usage::default()), &Prices::new());
        assert_eq!(
            (cost.hourly, cost.monthly, cost.monthly_change),
            (0.2701, 197.16, Some(197.16))
        );
        assert!(cost.complete && cost.estimated_from.is_some());
        assert_eq!(cost.parts[0].name, "control plane");
    }

    #[test]
    fn an_unknown_price_hides_the_change_only_if_that_part_changes() {
        let with = |nats, odd| usage([(Meter::NatGateway, nats), (instance("z9.large"), odd)]);
        let prices = Prices::from([("NatGateway-Hours".to_owned(), 0.05)]);
        let cost = Cost::of(&with(1, 2), Some(&with(3, 2)), &prices);
        assert_eq!((cost.hourly, cost.hourly_change), (0.05, Some(-0.1)));
        assert!(!cost.complete && cost.estimated_from.is_none() && cost.parts[1].hourly.is_none());
        assert_eq!(
            Cost::of(&with(1, 3), Some(&with(1, 2)), &prices).hourly_change,
            None
        );
    }
}
