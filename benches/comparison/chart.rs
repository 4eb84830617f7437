//! Draws the figures as an SVG: a panel of bars for each row, each on its own scale from zero.

use std::fmt::{self, Write};

use crate::report::{Figures, round};
use crate::servers::Server;

const COLUMNS: usize = 2;
const MARGIN: usize = 24;
const HEADER: usize = 60;
const PANEL_WIDTH: usize = 420;
const LABEL_WIDTH: usize = 78;
const LONGEST_BAR: f64 = 240.0;
const LINE: usize = 18;

const OURS: &str = "#0969da";
const PEER: &str = "#d4823a";
const FLOOR: &str = "#afb8c1";
const LEGEND: [(usize, &str, &str); 3] = [
    (0, OURS, "mcp-sansio"),
    (104, PEER, "peers"),
    (176, FLOOR, "floor: canned answers"),
];

pub(crate) fn chart(rows: &[Figures]) -> Result<String, fmt::Error> {
    let (mut body, mut top) = (String::new(), HEADER);
    for (offset, colour, name) in LEGEND {
        let x = MARGIN + offset;
        writeln!(
            body,
            r#"<rect x="{x}" y="20" width="12" height="12" rx="2" fill="{colour}"/>"#
        )?;
        text(&mut body, x + 18, 30, "", name)?;
    }
    let width = 2 * MARGIN + COLUMNS * PANEL_WIDTH;
    let note = "Lower is better. × compares with the best peer.";
    text(&mut body, width - MARGIN, 30, "end dim", note)?;
    for panels in rows.chunks(COLUMNS) {
        for (column, figures) in panels.iter().enumerate() {
            panel(&mut body, MARGIN + column * PANEL_WIDTH, top + 12, figures)?;
        }
        let bars = panels.iter().map(|figures| figures.by_server.len()).max();
        top += (bars.unwrap_or(0) + 1) * LINE + MARGIN;
    }
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}" viewBox="0 0 {width} {top}" role="img">
<title>mcp-sansio beside other Rust MCP servers</title>
<style>
text {{ font-family: system-ui, sans-serif; font-size: 12px; fill: #1f2328 }}
.title {{ font-size: 13px; font-weight: 600 }}
.dim {{ font-weight: 400; fill: #59636e }}
.end {{ text-anchor: end }}
</style>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
{body}</svg>
"##
    ))
}

fn panel(out: &mut String, left: usize, top: usize, figures: &Figures) -> fmt::Result {
    let (title, unit) = (figures.row.title, figures.row.unit());
    let heading = format!(r#"{title} <tspan class="dim">({unit})</tspan>"#);
    text(out, left, top, "title", &heading)?;
    let highest = figures
        .by_server
        .values()
        .flatten()
        .fold(0.0, |a, &b| b.max(a));
    let x = left + LABEL_WIDTH;
    for (line, &server) in figures.by_server.keys().enumerate() {
        let baseline = top + (line + 1) * LINE + 2;
        text(out, x - 8, baseline, "end", &server.to_string())?;
        let Some(figure) = figures.of(server) else {
            text(out, x, baseline, "dim", "fails the checks")?;
            continue;
        };
        let (y, width) = (baseline - 10, (figure / highest * LONGEST_BAR).max(1.0));
        let colour = match server {
            Server::Floor => FLOOR,
            _ if server.is_ours() => OURS,
            _ => PEER,
        };
        writeln!(
            out,
            r#"<rect x="{x}" y="{y}" width="{width:.1}" height="12" rx="2" fill="{colour}"/>"#
        )?;
        let mut label = round(figure);
        if let Some(peer) = figures.best_peer().filter(|_| server.is_ours()) {
            write!(
                label,
                r#" <tspan class="dim">({:.1}×)</tspan>"#,
                peer / figure
            )?;
        }
        text(out, x + width as usize + 6, baseline, "", &label)?;
    }
    Ok(())
}

fn text(out: &mut String, x: usize, y: usize, class: &str, markup: &str) -> fmt::Result {
    writeln!(
        out,
        r#"<text x="{x}" y="{y}" class="{class}">{markup}</text>"#
    )
}
