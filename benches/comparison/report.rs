//! Judges the figures against the targets, and lays them out as a Markdown table.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use crate::rows::Row;
use crate::servers::Server;

/// A bound on our figure. In every row, lower is better.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// The best peer's figure is at least this many times ours.
    TimesBestPeer(f64),
    /// Our rate is at least this share of the floor's.
    ShareOfFloor(f64),
    /// Our figure is above the floor's by at most this share.
    NearFloor(f64),
    /// In the row's unit.
    AtMost(f64),
}

/// Each server's median in one row, or why it has none.
pub(crate) struct Figures<'a> {
    pub(crate) row: &'a Row,
    pub(crate) by_server: BTreeMap<Server, Result<f64, String>>,
}

impl Figures<'_> {
    pub(crate) fn of(&self, server: Server) -> Option<f64> {
        self.by_server.get(&server)?.as_ref().ok().copied()
    }

    pub(crate) fn best_peer(&self) -> Option<f64> {
        let peers = self.by_server.keys().filter(|server| server.is_peer());
        peers.filter_map(|&peer| self.of(peer)).reduce(f64::min)
    }

    /// The highest figure that meets `target`, if what it refers to was measured.
    fn bound(&self, target: Target) -> Option<f64> {
        Some(match target {
            Target::TimesBestPeer(times) => self.best_peer()? / times,
            Target::ShareOfFloor(share) => self.of(Server::Floor)? / share,
            Target::NearFloor(margin) => self.of(Server::Floor)? * (1.0 + margin),
            Target::AtMost(limit) => limit,
        })
    }

    fn verdict(&self) -> String {
        let bounds: Vec<_> = self.row.targets.iter().map(|&t| self.bound(t)).collect();
        let ours = || self.by_server.keys().filter(|server| server.is_ours());
        let misses = |server| {
            let over = |figure| bounds.iter().flatten().any(|&bound| figure > bound);
            self.of(server).is_none_or(over)
        };
        let missed: Vec<_> = ours()
            .filter(|&&s| misses(s))
            .map(|s| s.to_string())
            .collect();
        if bounds.is_empty() {
            String::new()
        } else if !missed.is_empty() {
            format!("**no**: {}", missed.join(", "))
        } else if bounds.contains(&None) || ours().next().is_none() {
            "not measured".into()
        } else {
            "yes".into()
        }
    }

    fn cell(&self, server: Server) -> String {
        let figure = match self.by_server.get(&server) {
            None => return String::new(),
            Some(Err(_)) => return "fails".into(),
            Some(Ok(figure)) => *figure,
        };
        let peer = self
            .best_peer()
            .map(|peer| format!("{:.1}×", peer / figure));
        let floor = self.of(Server::Floor);
        let floor = floor.map(|floor| format!("{:.0}%", 100.0 * floor / figure));
        let ratios: Vec<_> = peer.into_iter().chain(floor).collect();
        match server.is_ours() && !ratios.is_empty() {
            true => format!("{} ({})", round(figure), ratios.join(", ")),
            false => round(figure),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimesBestPeer(times) => write!(f, "{times}×"),
            Self::ShareOfFloor(share) => write!(f, "{:.0}%", share * 100.0),
            Self::NearFloor(margin) => write!(f, "floor + {:.0}%", margin * 100.0),
            Self::AtMost(limit) => write!(f, "≤ {limit}"),
        }
    }
}

pub(crate) fn table(rows: &[Figures], servers: &[Server]) -> Result<String, fmt::Error> {
    let join = |cell: &dyn Fn(Server) -> String| {
        let cells: Vec<_> = servers.iter().map(|&server| cell(server)).collect();
        cells.join(" | ")
    };
    let mut out = String::new();
    let (names, rules) = (join(&|s| s.to_string()), join(&|_| "--:".into()));
    writeln!(out, "| Workload | Unit | {names} | Target | Met |")?;
    writeln!(out, "| --- | --- | {rules} | --- | --- |")?;
    for figures in rows {
        let (title, unit) = (figures.row.title, figures.row.unit());
        let targets: Vec<_> = figures.row.targets.iter().map(Target::to_string).collect();
        let (cells, targets) = (join(&|s| figures.cell(s)), targets.join(", "));
        let met = figures.verdict();
        writeln!(out, "| {title} | {unit} | {cells} | {targets} | {met} |")?;
    }
    out += "\nLower is better. × is the best peer's figure over ours, and % is the floor's over ours.\n";
    for figures in rows {
        for (server, figure) in &figures.by_server {
            if let Err(cause) = figure {
                writeln!(out, "\n{server} fails \"{}\": {cause}", figures.row.title)?;
            }
        }
    }
    Ok(out)
}

/// Three significant digits, or all of the whole ones.
pub(crate) fn round(figure: f64) -> String {
    let decimals = [100.0, 10.0, 1.0]
        .iter()
        .filter(|&&step| figure < step)
        .count();
    format!("{figure:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use Server::{Floor, Mio, Rmcp, Tokio, Turbomcp};

    #[test]
    fn a_target_is_met_only_against_the_best_peer_and_the_floor() {
        let stateless = &crate::rows::standard()[0];
        let verdict = |figures: &[(Server, f64)]| {
            let by_server = figures.iter().map(|&(s, figure)| (s, Ok(figure))).collect();
            let row = stateless;
            Figures { row, by_server }.verdict()
        };
        assert_eq!(verdict(&[(Floor, 5.5), (Tokio, 6.0), (Rmcp, 20.0)]), "yes");
        assert_eq!(verdict(&[(Tokio, 6.0), (Rmcp, 20.0)]), "not measured");
        let slow = [(Floor, 5.5), (Tokio, 6.6), (Mio, 6.0), (Rmcp, 20.0)];
        assert_eq!(verdict(&slow), "**no**: tokio");
        let outrun = [(Floor, 5.5), (Mio, 6.0), (Rmcp, 20.0), (Turbomcp, 17.0)];
        assert_eq!(verdict(&outrun), "**no**: mio");
    }
}
