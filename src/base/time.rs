use std::time::Duration;

use jiff::Timestamp;

/// The two largest units, such as `8m59s`.
pub fn human(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

pub fn expiry(at: Timestamp) -> String {
    match Duration::try_from(at.duration_since(Timestamp::now())) {
        // Rounded up, or `--ttl 72h` would at once read as 2d23h.
        Ok(left) => {
            let minutes = Duration::from_mins(left.as_secs().div_ceil(60));
            format!("Expires at {at:.0}, in {}.", human(minutes))
        }
        Err(_) => format!("Expired at {at:.0}; `eksup gc` deletes it."),
    }
}
