//! A group's sizes, which autoscalers and schedules move too.

use std::collections::BTreeSet;

use eksup_engine::{Changes, FieldChange, Fields, Hazard, LastApplied, Risk};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scale {
    pub min: i32,
    pub desired: i32,
    pub max: i32,
}

#[derive(Clone, Debug, Default)]
pub struct Sizes {
    pub scale: Scale,
    /// The values that the group's schedules give `min`. Finding one of them is no drift.
    pub scheduled_mins: BTreeSet<i32>,
    pub scheduled_maxes: BTreeSet<i32>,
    /// Its nodes may be there for pods that need them, so an edit to `desired` ends none.
    pub is_autoscaled: bool,
}

impl From<Scale> for Sizes {
    fn from(scale: Scale) -> Self {
        Self {
            scale,
            ..Self::default()
        }
    }
}

impl Sizes {
    /// The fate of the nodes of a group that [`Self::stops`].
    pub(super) const STOPPED: &str =
        "are all terminated, and pods that no other node takes stop until it is scaled up";

    pub(super) fn fields(&self, fields: &mut Fields) {
        for (path, wanted, scheduled) in self.bounds() {
            if scheduled.is_empty() {
                fields.exact(path, wanted).headline();
            } else {
                fields.initial(path, wanted).headline();
            }
        }
        fields.initial("desired", self.scale.desired).headline();
    }

    /// Adds each bound that neither the file nor a schedule accounts for, and spares autoscaled nodes.
    pub(super) fn add_strays(&self, live: Scale, changes: &mut Vec<FieldChange>) {
        if self.is_autoscaled && self.scale.desired < live.desired {
            changes.retain(|change| !change.is("desired"));
        }
        for ((path, wanted, scheduled), found) in
            self.bounds().into_iter().zip([live.min, live.max])
        {
            let is_stray = found != wanted && !scheduled.contains(&found);
            if is_stray && !changes.touch(path) {
                changes.push(FieldChange::new(path, found.into(), wanted.into()));
            }
        }
    }

    /// What `live` becomes through `changes`. Whatever they do not name is kept, if it still fits.
    pub fn applied(&self, live: Scale, changes: &[FieldChange]) -> Scale {
        let pick = |path, wanted, found| if changes.touch(path) { wanted } else { found };
        let mut min = pick("min", self.scale.min, live.min);
        let mut max = pick("max", self.scale.max, live.max);
        let desired = pick("desired", self.scale.desired, live.desired);
        if min > max || (changes.touch("desired") && !(min..=max).contains(&desired)) {
            (min, max) = (self.scale.min, self.scale.max);
        }
        Scale {
            min,
            desired: desired.min(max).max(min),
            max,
        }
    }

    /// The sizes that a group found at `live` has after a run.
    pub(crate) fn outcome(&self, live: Scale, last_applied: &LastApplied) -> Scale {
        let (mut wanted, mut found) = (Fields::default(), Fields::default());
        self.fields(&mut wanted);
        Self::from(live).fields(&mut found);
        let mut changes = wanted.diff(&found, last_applied);
        self.add_strays(live, &mut changes);
        self.applied(live, &changes)
    }

    /// Whether `changes` scale a group to zero.
    pub(super) fn stops(&self, live: &Self, changes: &[FieldChange]) -> bool {
        self.applied(live.scale, changes).desired == 0
    }

    /// What befalls the nodes of a group, if it exists and has any.
    pub(super) fn hazards(&self, risk: Risk, fate: &str) -> Vec<Hazard> {
        let nodes = self.scale.desired;
        Vec::from_iter(
            (nodes > 0).then(|| Hazard::new(risk, format!("its nodes ({nodes}) {fate}"))),
        )
    }

    fn bounds(&self) -> [(&'static str, i32, &BTreeSet<i32>); 2] {
        [
            ("min", self.scale.min, &self.scheduled_mins),
            ("max", self.scale.max, &self.scheduled_maxes),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scale(min: i32, desired: i32, max: i32) -> Scale {
        Scale { min, desired, max }
    }

    fn last_applied(Scale { min, desired, max }: Scale) -> LastApplied {
        let values = [("min", min), ("desired", desired), ("max", max)];
        LastApplied {
            values: values
                .map(|(path, size)| (path.to_owned(), size.into()))
                .into(),
            ..LastApplied::default()
        }
    }

    fn off_at_night(scale: Scale) -> Sizes {
        Sizes {
            scale,
            scheduled_mins: [0, 1].into(),
            scheduled_maxes: [0, 3].into(),
            is_autoscaled: false,
        }
    }

    #[test]
    fn an_autoscaled_size_is_kept_within_the_bounds() {
        let last_applied = last_applied(scale(1, 2, 9));
        let outcome = |wanted| Sizes::from(wanted).outcome(scale(1, 7, 9), &last_applied);
        assert_eq!(outcome(scale(1, 2, 9)), scale(1, 7, 9));
        assert_eq!(outcome(scale(1, 2, 5)), scale(1, 5, 5));
        assert_eq!(outcome(scale(1, 3, 9)), scale(1, 3, 9));
    }

    #[test]
    fn an_edit_raises_a_group_with_autoscale_and_never_lowers_it() {
        let outcome = |wanted: Scale| {
            let sizes = Sizes {
                is_autoscaled: true,
                ..wanted.into()
            };
            sizes.outcome(scale(1, 7, 9), &last_applied(scale(1, 2, 9)))
        };
        assert_eq!(outcome(scale(3, 3, 9)), scale(3, 7, 9));
        assert_eq!(outcome(scale(1, 8, 9)), scale(1, 8, 9));
        assert_eq!(outcome(scale(1, 2, 5)), scale(1, 5, 5));
    }

    #[test]
    fn a_scheduled_size_stays_and_any_other_is_put_back() {
        let (sizes, last_applied) = (off_at_night(scale(1, 2, 3)), last_applied(scale(1, 2, 3)));
        assert_eq!(sizes.outcome(scale(0, 0, 0), &last_applied), scale(0, 0, 0));
        assert_eq!(sizes.outcome(scale(2, 8, 8), &last_applied), scale(1, 3, 3));
    }

    #[test]
    fn an_edit_at_night_gives_sizes_in_order() {
        let last_applied = last_applied(scale(1, 2, 3));
        let outcome = |wanted| off_at_night(wanted).outcome(scale(0, 0, 0), &last_applied);
        assert_eq!(outcome(scale(1, 3, 3)), scale(1, 3, 3));
        assert_eq!(outcome(scale(2, 2, 3)), scale(2, 2, 3));
        assert_eq!(outcome(scale(1, 2, 5)), scale(0, 0, 5));
    }
}
