//! A report for people. The server's own words are escaped, so that they cannot steer a terminal.

use std::fmt::{Display, Formatter, Result};

use crate::flags::Workload;
use crate::report::{Percentiles, Report};
use crate::tally::FaultKind;

const BAR: u64 = 40;

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let server = printable(self.server.as_deref().unwrap_or("an unnamed server"));
        let (what, unit) = match (self.workload, &self.tool) {
            (Workload::Churn, _) => ("opening and closing sessions", "Sessions"),
            (Workload::Idle, _) => ("holding streams open", "Streams"),
            (_, Some(tool)) => (tool.as_str(), "Calls"),
            (_, None) => ("tools/list", "Calls"),
        };
        writeln!(f, "{}: {server}, revision {}", self.url, self.revision)?;
        let plural = if self.connections == 1 { "" } else { "s" };
        writeln!(
            f,
            "{what} on {} connection{plural} for {:.1} s\n",
            self.connections, self.seconds
        )?;

        match self.workload {
            Workload::Idle => writeln!(f, "{unit:<13}{}", self.calls)?,
            _ => writeln!(
                f,
                "{unit:<13}{}, {:.1} a second",
                self.calls, self.calls_per_second
            )?,
        }
        if self.workload == Workload::Stream {
            writeln!(
                f,
                "{:<13}{}, {:.0} a second",
                "Frames", self.frames, self.frames_per_second
            )?;
        }
        for (label, percentiles) in [
            ("First frame", &self.first_frame_us),
            ("Latency", &self.latency_us),
        ] {
            if let Some(percentiles) = percentiles {
                writeln!(f, "{label:<13}{percentiles}")?;
            }
        }
        self.write_server(f)?;
        writeln!(f, "{:<13}{}", "Errors", self.errors)?;
        for (kind, faults) in &self.errors_by_kind {
            writeln!(
                f,
                "  {:<14}{}, the first: {}",
                label(*kind),
                faults.count,
                printable(&faults.first)
            )?;
        }
        self.write_histogram(f)?;
        self.write_caveats(f)
    }
}

impl Report {
    fn write_server(&self, f: &mut Formatter<'_>) -> Result {
        let (Some(memory), Some(growth)) =
            (self.server_memory_bytes, self.server_memory_growth_bytes)
        else {
            return Ok(());
        };
        write!(
            f,
            "{:<13}{:.1} MiB resident",
            "Server",
            memory as f64 / f64::from(1 << 20)
        )?;
        match (self.workload, self.server_cpu_us_per_call) {
            (Workload::Idle, _) => writeln!(
                f,
                ", {:.1} KiB more for each stream",
                growth as f64 / 1024.0 / self.connections as f64
            ),
            (_, Some(cpu)) => writeln!(f, ", {} of CPU for each call", time(cpu)),
            (_, None) => writeln!(f),
        }
    }

    fn write_histogram(&self, f: &mut Formatter<'_>) -> Result {
        let Some(most) = self.histogram.iter().map(|(_, count)| *count).max() else {
            return Ok(());
        };
        writeln!(f)?;
        for &(bound, count) in &self.histogram {
            let bar = "█".repeat((count * BAR).div_ceil(most) as usize);
            writeln!(
                f,
                "  < {:>9}  {bar:<width$} {count}",
                time(bound),
                width = BAR as usize
            )?;
        }
        Ok(())
    }

    fn write_caveats(&self, f: &mut Formatter<'_>) -> Result {
        if self.load_was_bottleneck {
            let share = self.load_cpu_share * 100.0;
            writeln!(
                f,
                "\nmcp-bench was the bottleneck: it was busy {share:.0}% of the time, so the server may do more."
            )?;
            writeln!(
                f,
                "Give it more --threads, or judge by the server's CPU for each call (--pid)."
            )?;
        }
        if self.not_started > self.connections as u64 {
            writeln!(
                f,
                "\nThe rate was not kept: {} calls were due and never found a free connection.",
                self.not_started
            )?;
        }
        if self.late_frames > 0 {
            let late = self.late_frames;
            writeln!(
                f,
                "\n{late} more frames came after the result of their call."
            )?;
        } else if self.workload == Workload::Stream && self.calls > 0 && self.frames == 0 {
            writeln!(f, "\nThe tool reported no progress.")?;
        }
        Ok(())
    }
}

impl Display for Percentiles {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let [p50, p90, p99, p999, max] =
            [self.p50, self.p90, self.p99, self.p999, self.max].map(time);
        write!(
            f,
            "p50 {p50}   p90 {p90}   p99 {p99}   p99.9 {p999}   max {max}"
        )
    }
}

/// Escapes what a terminal would not show as text, and leaves quotes as they are.
pub(crate) fn printable(text: &str) -> String {
    let escape = |character: char| match character {
        '\'' | '"' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.chars().map(escape).collect()
}

fn label(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::Connection => "connection",
        FaultKind::Timeout => "time-out",
        FaultKind::Http => "HTTP",
        FaultKind::JsonRpc => "JSON-RPC",
        FaultKind::Tool => "tool",
        FaultKind::WrongAnswer => "wrong answer",
    }
}

fn time(micros: f64) -> String {
    match micros {
        ..1e3 => format!("{micros:.1} µs"),
        ..1e6 => format!("{:.2} ms", micros / 1e3),
        _ => format!("{:.2} s", micros / 1e6),
    }
}

#[test]
fn a_servers_words_cannot_steer_the_terminal() {
    assert_eq!(printable("it's \"é\"\x1b[2J\n"), r#"it's "é"\u{1b}[2J\n"#);
}
