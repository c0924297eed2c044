//! Every script in `scenarios/`, as the readout that it gives. Review changes with `cargo insta review`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use queue_cli::sim::{Format, HELP, Printer};

fn play(script: &str, format: Format) -> Result<String, String> {
    let (mut printer, mut out) = (Printer::new(format, true), Vec::new());
    script.lines().try_for_each(|line| printer.line(line, &mut out).unwrap())?;
    printer.finish(&mut out).unwrap();
    Ok(String::from_utf8(out).unwrap())
}

#[test]
fn scenarios() {
    insta::glob!("scenarios/*.q", |path| {
        let readout = play(&std::fs::read_to_string(path).unwrap(), Format::Readout).unwrap();
        insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
            insta::assert_snapshot!(readout);
        });
    });
}

const TOUR: &str = "\
config { messages: { queue: { cap: 1 } }, diagnostics: { stuckSessionWarnMs: 1000 } }
send A -- hello
send B
send C
progress A tool
seam A
send q -- /queue collect
task T lane=cron
task U lane=cron
cancel B
wait 30s
finish T retry=1s scope=lane
wait 1s
send D mode=interrupt
cancel D
finish A
stop";

#[test]
fn json() {
    insta::assert_snapshot!(play(&format!("{TOUR}\nsend E\nstatus"), Format::Json).unwrap());
}

#[test]
fn timeline() {
    insta::assert_snapshot!(play(TOUR, Format::Timeline).unwrap());
}

#[test]
fn a_bad_line_names_its_number_and_its_fault() {
    let faults = [
        "sned A",
        "send",
        "send A mode=colect",
        "send A sesion=x",
        "send A owner=a owner=b",
        "send A -- \"open",
        "task T",
        "task T lane=Cron",
        "wait soon",
        "wait 400d",
        "finish Z",
        "agent pull",
        "config {",
        "config { queue: { cap: 1 } }",
        "drain now",
        "disk full",
        "retry A",
    ];
    let errors = faults.map(|line| play(&format!("# a comment\n\n{line}"), Format::Json).unwrap_err());
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn steps_and_options_match_whatever_their_case() {
    assert_eq!(
        play("SEND A Mode=COLLECT ADMIN\nWait 1S", Format::Json),
        play("send A mode=collect admin\nwait 1s", Format::Json)
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_line_is_played_or_refused_with_its_number(
        name in prop::sample::select(HELP.lines().map(|form| form.split(' ').next().unwrap()).collect::<Vec<_>>()),
        words in prop::collection::vec("A|--|admin|lane=x|parent=A|mode=|retry=1s|9{1,25}[smd]?|\"|\\PC{0,6}", 0..5),
    ) {
        if let Err(fault) = play(&format!("send A\n{name} {}", words.join(" ")), Format::Readout) {
            prop_assert!(fault.starts_with("line 2: "), "{fault}");
        }
    }

    #[test]
    fn any_text_reaches_the_prompt_as_a_json_string(text in any::<String>()) {
        let script = format!("send A guest -- {}", serde_json::to_string(&text).unwrap());
        let output = play(&script, Format::Json).unwrap();
        let start: serde_json::Value = serde_json::from_str(output.split('\n').nth(1).unwrap()).unwrap();
        prop_assert_eq!(start["prompt"].as_str(), Some(text.as_str()));
    }
}
