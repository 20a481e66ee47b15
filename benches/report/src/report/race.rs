use serde::{Deserialize, Serialize};

use super::table::Heading;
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
    pub const HEADING: Heading = &[
        "Job",
        "Library",
        "Time",
        "Against ours",
        "Error",
        "Keys",
        "Traffic",
        "Security",
    ];

    pub fn ours(&self) -> Run {
        self.entries[0].1
    }

    /// The names and the runs of the others whose data is encrypted.
    pub fn encrypted_peers(&self) -> impl Iterator<Item = &(String, Run)> {
        self.entries[1..]
            .iter()
            .filter(|(name, run)| run.security.is_some() && !name.starts_with("cipherblas"))
    }

    /// The names and the runs of the others that compute in the clear.
    pub fn plain_peers(&self) -> impl Iterator<Item = &(String, Run)> {
        self.entries[1..]
            .iter()
            .filter(|(_, run)| run.security.is_none())
    }

    /// How many times faster we are than the fastest encrypted peer whose name has this prefix.
    pub fn lead_over(&self, prefix: &str) -> Option<f64> {
        self.encrypted_peers()
            .filter(|(name, _)| name.starts_with(prefix))
            .map(|(_, run)| run.seconds / self.ours().seconds)
            .reduce(f64::min)
    }

    /// The cells under [`Self::HEADING`], for each entry.
    pub fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.entries.iter().enumerate().map(|(at, (name, run))| {
            let job = if at == 0 { &self.job } else { "" };
            let ratio = run.seconds / self.ours().seconds;
            let against = match at {
                0 => String::new(),
                _ if ratio >= 1.0 => format!("{} slower", units::times(ratio)),
                _ => format!("**{} faster**", units::times(1.0 / ratio)),
            };
            let security = run
                .security
                .map_or("not encrypted".into(), |bits| format!("{bits} bits"));
            vec![
                job.into(),
                name.clone(),
                units::seconds(run.seconds),
                against,
                units::error(run.error),
                units::bytes(run.keys),
                units::bytes(run.traffic),
                security,
            ]
        })
    }
}
