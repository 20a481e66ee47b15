use serde::{Deserialize, Serialize};

use super::units;
use crate::timing::Run;

/// One job, as we and others did it.
#[derive(Clone, Deserialize, Serialize)]
pub struct Race {
    pub job: String,
    /// Ours comes first.
    pub entries: Vec<(String, Run)>,
}

impl Race {
    pub(super) const HEADING: &str = "Job                                  | Library                    | Time    | Against ours | Error   | Keys    | Traffic | Security";

    pub fn ours(&self) -> Run {
        self.entries[0].1
    }

    /// How many times faster we are than the fastest of the encrypted entries whose names start so.
    pub fn lead_over(&self, name: &str) -> Option<f64> {
        let peers = self.entries[1..]
            .iter()
            .filter(|(of, run)| of.starts_with(name) && run.security.is_some());
        peers
            .map(|(_, run)| run.seconds / self.ours().seconds)
            .reduce(f64::min)
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = String> {
        self.entries.iter().enumerate().map(|(at, (name, run))| {
            let (job, ratio) = (
                if at == 0 { &self.job } else { "" },
                run.seconds / self.ours().seconds,
            );
            let against = match at {
                0 => String::new(),
                _ if ratio >= 1.0 => format!("{} slower", units::times(ratio)),
                _ => format!("**{} faster**", units::times(1.0 / ratio)),
            };
            let security = run
                .security
                .map_or("not encrypted".into(), |bits| format!("{bits} bits"));
            let (time, error) = (units::seconds(run.seconds), units::error(run.error));
            let [keys, traffic] = [run.keys, run.traffic].map(units::bytes);
            format!("{job}|{name}|{time}|{against}|{error}|{keys}|{traffic}|{security}")
        })
    }
}
