//! Draws sessions as tracks. Each moment at which something happens gets a column, however long the gaps.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use queue_core::text::one_line;
use queue_core::{ItemId, Notice, RunId, Subject, Time, duration};

use super::{Happening, Step};

const PAGE_WIDTH: usize = 80;
const LEGEND: &str = "\
run:   [A starts  = active  | seam  +B steered in  ! aborted  ? watchdog  ] ends
line:  B arrives  . waiting  ~B summarized  <B waits again  xB dropped";

#[derive(Debug, Default)]
pub(super) struct Timeline {
    columns: Vec<Column>,
    /// The track of each active run.
    tracks: BTreeMap<RunId, String>,
    loads: BTreeMap<String, Load>,
}

#[derive(Debug, Default)]
struct Load {
    runs: usize,
    waiting: BTreeSet<ItemId>,
}

#[derive(Debug)]
struct Column {
    at: Time,
    cells: BTreeMap<String, Cell>,
}

/// For the run's row and the line's: the marks, and whether the row is busy after them.
#[derive(Debug, Default)]
struct Cell {
    marks: [String; 2],
    is_busy: [bool; 2],
}

impl Timeline {
    pub(super) fn add(&mut self, step: &Step, happenings: &[Happening]) {
        if let Step::Restart { .. } = step {
            self.tracks.clear();
            self.loads.values_mut().for_each(|load| load.runs = 0);
        }
        for moment in happenings.chunk_by(|a, b| a.at == b.at) {
            let mut cells = BTreeMap::new();
            moment
                .iter()
                .filter_map(|happening| happening.action.notice())
                .for_each(|notice| _ = self.mark(&notice, &mut cells));
            self.columns.extend((!cells.is_empty()).then(|| Column { at: moment[0].at, cells }));
        }
    }

    fn mark(&mut self, notice: &Notice, cells: &mut BTreeMap<String, Cell>) -> Option<()> {
        let track_of =
            |subject: &Subject| subject.session.as_ref().map_or(format!("task {subject}"), |name| one_line(name, 20));
        let track = notice.subject().map(track_of).or_else(|| self.tracks.get(&notice.run()?).cloned())?;
        let load = self.loads.entry(track.clone()).or_default();
        let mut take = |summarized: &[Subject], items: &[Subject]| {
            let all = || summarized.iter().chain(items);
            all().for_each(|subject| _ = load.waiting.remove(&subject.item));
            one_line(&all().map(Subject::to_string).collect::<Vec<_>>().join(","), 20)
        };
        let (row, mark) = match notice {
            Notice::Started { run, items, summarized, .. } => {
                let mark = format!("[{}", take(summarized, items));
                self.tracks.insert(*run, track.clone());
                load.runs += 1;
                (0, mark)
            }
            Notice::Detached { run, subject } => {
                self.tracks.insert(*run, track.clone());
                load.runs += 1;
                (0, format!("[{subject}"))
            }
            Notice::Finished { run, .. } => {
                self.tracks.remove(run);
                load.runs -= 1;
                (0, "]".into())
            }
            Notice::Injected { items, summarized, .. } => (0, format!("+{}", take(summarized, items))),
            Notice::Seam(_) => (0, "|".into()),
            Notice::Aborting { .. } => (0, "!".into()),
            Notice::Diagnostic(_) => (0, "?".into()),
            Notice::Typing { subject, .. } | Notice::TaskAccepted { subject, .. } | Notice::Returned(subject) => {
                load.waiting.insert(subject.item);
                (1, format!("{}{subject}", if let Notice::Returned(_) = notice { "<" } else { "" }))
            }
            Notice::Summarized(subject) => (1, format!(" ~{subject}")),
            Notice::Dropped { subject, .. } => (1, format!(" x{}", take(&[], std::slice::from_ref(subject)))),
            _ => return None,
        };
        let cell = cells.entry(track).or_default();
        if cell.marks[row].len() < PAGE_WIDTH {
            let is_first = cell.marks[row].is_empty();
            cell.marks[row].push_str(if is_first { mark.trim_start() } else { &mark });
        }
        cell.is_busy = [load.runs > 0, !load.waiting.is_empty()];
        Some(())
    }

    pub(super) fn draw(&self, out: &mut impl Write) -> io::Result<()> {
        let mut busy = BTreeMap::new();
        let mut page = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            let is_new_time = page.is_empty() || self.columns[index - 1].at != column.at;
            let label = if is_new_time { duration::format(column.at - Time::ZERO) } else { String::new() };
            let marks = column.cells.values().flat_map(|cell| &cell.marks);
            let width = marks.chain([&label]).map(|text| text.chars().count()).max().unwrap_or(0) + 2;
            page.push((label, width, column));
            if page.iter().map(|(_, width, _)| width).sum::<usize>() >= PAGE_WIDTH || index + 1 == self.columns.len() {
                draw_page(&std::mem::take(&mut page), &mut busy, out)?;
            }
        }
        writeln!(out, "{LEGEND}")
    }
}

/// A page shows the tracks on which something happens.
fn draw_page<'a>(
    page: &[(String, usize, &'a Column)],
    busy: &mut BTreeMap<&'a str, [bool; 2]>,
    out: &mut impl Write,
) -> io::Result<()> {
    let tracks: BTreeSet<&str> =
        page.iter().flat_map(|(_, _, column)| column.cells.keys()).map(String::as_str).collect();
    let margin = tracks.iter().map(|track| track.chars().count()).max().unwrap_or(0);
    let times: String = page.iter().map(|(label, width, _)| format!("{label:width$}")).collect();
    writeln!(out, "{:margin$} time  {}", "", times.trim_end())?;
    for track in tracks {
        for (row, (name, title, fill)) in [(track, "run ", '='), ("", "line", '.')].into_iter().enumerate() {
            let is_busy = &mut busy.entry(track).or_default()[row];
            let mut drawn = format!("{name:margin$} {title}  ");
            for (_, width, column) in page {
                let cell = column.cells.get(track);
                *is_busy = cell.map_or(*is_busy, |cell| cell.is_busy[row]);
                let marks = cell.map_or("", |cell| &cell.marks[row]).chars();
                drawn.extend(marks.chain(std::iter::repeat(if *is_busy { fill } else { ' ' })).take(*width));
            }
            writeln!(out, "{}", drawn.trim_end())?;
        }
    }
    writeln!(out)
}
