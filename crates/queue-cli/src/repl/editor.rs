//! The line editor, on a thread of its own. Output goes above the line being typed, and a status below it.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use reedline::{
    ColumnarMenu, Completer, CompletionResult, Emacs, ExternalOutput, KeyCode, KeyModifiers, MenuBuilder, Prompt,
    PromptEditMode, PromptHistorySearch, Reedline, ReedlineEvent, ReedlineMenu, RepaintSignal, Signal,
    SimpleMatchHighlighter, Span, StatusLine, Suggestion, default_emacs_keybindings,
};
use tokio::sync::mpsc;

use super::commands::{COMMANDS, Place};

const QUEUE_WORDS: [&str; 18] = [
    "steer",
    "followup",
    "collect",
    "interrupt",
    "debounce:",
    "cap:",
    "drop:summarize",
    "drop:old",
    "drop:new",
    "list",
    "remove",
    "now",
    "front",
    "edit",
    "hold",
    "resume",
    "reset",
    "status",
];

#[derive(Clone, Default)]
struct Board(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    lines: Vec<String>,
    prompt: String,
    status: Vec<String>,
}

pub(super) struct Editor {
    board: Board,
    repaint: RepaintSignal,
    must_end: Arc<AtomicBool>,
    thread: JoinHandle<io::Result<()>>,
}

pub(super) fn start(place: &Place) -> (mpsc::Receiver<Result<String, String>>, Option<Editor>) {
    let (board, must_end, (sender, lines)) = (Board::default(), Arc::<AtomicBool>::default(), mpsc::channel(1024));
    board.0.lock().prompt = place.to_string();
    let mut keys = default_emacs_keybindings();
    let complete = ReedlineEvent::UntilFound(vec![ReedlineEvent::Menu("commands".into()), ReedlineEvent::MenuNext]);
    keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, complete);
    let stop = ReedlineEvent::Multiple(vec![ReedlineEvent::Esc, ReedlineEvent::ExecuteHostCommand("/stop".into())]);
    keys.add_binding(KeyModifiers::NONE, KeyCode::Esc, stop);
    let mut reedline = Reedline::create()
        .with_edit_mode(Box::new(Emacs::new(keys)))
        .with_completer(Box::new(Commands))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(ColumnarMenu::default().with_name("commands"))))
        .with_quick_completions(true)
        .with_highlighter(Box::new(SimpleMatchHighlighter::default()))
        .with_ansi_colors(super::screen::has_color())
        .use_bracketed_paste(true)
        .with_external_printer(board.clone())
        .with_status_line(Box::new(board.clone()))
        .with_poll_interval(Duration::from_millis(40))
        .with_break_signal(must_end.clone());
    let (repaint, prompt) = (reedline.repaint_signal(), board.clone());
    let thread = std::thread::spawn(move || {
        loop {
            match reedline.read_line(&prompt)? {
                Signal::Success(line) | Signal::HostCommand(line) => drop(sender.blocking_send(Ok(line))),
                Signal::CtrlC(typed) if !typed.is_empty() => {}
                // The prompt is still on its line.
                Signal::ExternalBreak(_) => return writeln!(io::stdout()),
                _ => return Ok(()),
            }
        }
    });
    (lines, Some(Editor { board, repaint, must_end, thread }))
}

impl Editor {
    pub(super) fn print(&self, line: String) {
        self.board.0.lock().lines.push(line);
    }

    pub(super) fn set(&self, prompt: String, status: Vec<String>) {
        let mut contents = self.board.0.lock();
        if (&contents.prompt, &contents.status) != (&prompt, &status) {
            (contents.prompt, contents.status) = (prompt, status);
            self.repaint.request_repaint();
        }
    }

    /// Gives the terminal back, and the lines that it has yet to show.
    pub(super) fn close(self) -> io::Result<Vec<String>> {
        self.must_end.store(true, Ordering::Relaxed);
        self.thread.join().map_err(|_| io::Error::other("the line editor panicked"))??;
        Ok(std::mem::take(&mut self.board.0.lock().lines))
    }
}

impl ExternalOutput for Board {
    fn drain(&mut self) -> io::Result<Vec<String>> {
        Ok(std::mem::take(&mut self.0.lock().lines))
    }
}

impl StatusLine for Board {
    fn status(&mut self, _: &str, _: usize, _: u16, has_color: bool) -> String {
        let style = if has_color { anstyle::Style::new().dimmed() } else { anstyle::Style::new() };
        self.0.lock().status.iter().map(|line| format!("{style}{line}{style:#}\n")).collect()
    }
}

impl Prompt for Board {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        self.0.lock().prompt.clone().into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "> ".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!(" (search: {})> ", search.term).into()
    }
}

struct Commands;

impl Completer for Commands {
    fn complete(&mut self, line: &str, position: usize) -> CompletionResult {
        let typed = &line[..position];
        let (before, word) = typed.split_at(typed.rfind(' ').map_or(0, |space| space + 1));
        let mut words: Vec<_> = match before {
            "" => COMMANDS.iter().filter_map(|(form, _)| form.split(' ').next()).collect(),
            _ if before.starts_with("/queue ") => QUEUE_WORDS.into(),
            _ => Vec::new(),
        };
        words.dedup();
        let suggest = |value: &str| Suggestion {
            value: value.to_owned(),
            span: Span::new(before.len(), position),
            append_whitespace: !value.ends_with(':'),
            ..Suggestion::default()
        };
        CompletionResult::fresh(
            words.into_iter().filter(|known| known.starts_with(word)).map(suggest).collect::<Vec<_>>(),
        )
    }
}
