use super::*;

/// 2021-03-04 00:00 UTC.
const MARCH_4: f64 = 1_614_816_000.0;

#[test]
fn amounts_are_split_into_a_number_and_a_unit() {
    for (cell, value, unit) in [
        ("8.90%", 8.9, "%"),
        ("-.5 %", -0.5, "%"),
        ("$1,258.70", 1258.7, "$"),
        ("-$3", -3.0, "$"),
        ("$-3", -3.0, "$"),
        ("($1,200.50)", -1200.5, "$"),
        ("$ (7)", -7.0, "$"),
        ("$ -", 0.0, "$"),
        ("(7)", -7.0, ""),
        ("1\u{a0}200\u{a0}€", 1200.0, "€"),
        ("US$ 4", 4.0, "US$"),
        ("Rs. 40", 40.0, "Rs."),
        ("5 kg", 5.0, "kg"),
        ("250g", 250.0, "g"),
        ("−3.5°C", -3.5, "°C"),
        ("1.5e-3 m/s", 0.0015, "m/s"),
        ("80 m2", 80.0, "m2"),
        ("900 sq ft", 900.0, "sq ft"),
    ] {
        let amount = Amount::of(cell).unwrap_or_else(|| panic!("{cell} is no amount"));
        assert_eq!((amount.value(Decimal::Point), &*amount.unit), (Some(value), unit), "{cell}");
    }
    for cell in ["c5", "term_60", "3B", "4th", "5+", "<5", "1-2", "5 PM", "(5", "--5", "-", "1/2"] {
        assert_eq!(Amount::of(cell), None, "{cell}");
    }
    assert_eq!(unit_key("Days"), unit_key("day"));
    assert_ne!(unit_key("MW"), unit_key("mW"));
    assert_ne!(unit_key("ms"), unit_key("m"));
}

#[test]
fn every_spelling_of_a_date_gives_the_same_instant() {
    for cell in [
        "2021-03-04",
        "2021/3/4",
        "4 March 2021",
        "4. Mar 2021",
        "04-MAR-21",
        "04Mar2021",
        "2021-Mar-04",
        "Mar. 4, 2021",
        "Thursday, March 4th, 2021",
        "2021-03-04 12:00 AM",
    ] {
        assert_eq!(DateCell::of(cell), Some(DateCell::Exact(MARCH_4)), "{cell}");
    }
    for cell in [
        "2021-03-04 14:30",
        "2021-03-04T14:30:00.000Z",
        "2021-03-04 14:30:00,000",
        "2021-03-04 15:30:00+01:00",
        "2021-03-04T15:30:00.000000+0100",
        "2021-03-04 09:30:00-05",
        "2021-03-05T00:00+09:30[Australia/Darwin]",
        "20210304T143000Z",
        "March 4, 2021 at 2:30\u{202f}PM",
        "4 Mar 2021 9:30 am EST",
        "Thu, 04 Mar 2021 14:30:00 GMT",
        "Thu Mar  4 14:30:00 2021",
        "Thu Mar 04 15:30:00 +0100 2021",
        "Thu Mar 04 2021 15:30:00 GMT+0100 (Central European Standard Time)",
        "04/Mar/2021:07:30:00 -0700",
    ] {
        assert_eq!(DateCell::of(cell), Some(DateCell::Exact(MARCH_4 + 14.5 * 3600.0)), "{cell}");
    }
    assert_eq!(DateCell::of_compact(20_210_304.0), Some(MARCH_4));
    assert_eq!(DateCell::of("2021-03"), Some(DateCell::Month(MARCH_4 - 3.0 * SECONDS_PER_DAY)));
    assert_eq!(format_datetime(MARCH_4 + 61.0), "2021-03-04 00:01:01");
}

#[test]
fn three_numbers_have_a_reading_for_each_order_that_makes_a_date() {
    let readings = |cell| match DateCell::of(cell) {
        Some(DateCell::ByOrder(all)) => all.map(|one| one.map(format_datetime).unwrap_or_default()),
        other => panic!("{cell} is {other:?}"),
    };
    assert_eq!(readings("03/04/2021"), ["2021-04-03", "2021-03-04", ""]);
    assert_eq!(readings("25.12.1999 18:00"), ["1999-12-25 18:00:00", "", ""]);
    assert_eq!(readings("3/25/99"), ["", "1999-03-25", ""]);
    assert_eq!(readings("21-03-04"), ["2004-03-21", "", "2021-03-04"]);
}

#[test]
fn codes_that_resemble_dates_are_not_dates() {
    for cell in [
        "1.2.10",
        "192.168.1.1",
        "555-12-3456",
        "2021-02-30",
        "2019-20",
        "20210304",
        "May-June",
        "12 Market 2021",
        "10:30:00",
        "2021-03-04 10:00 the server started",
        "é2021-03-04",
    ] {
        assert_eq!(DateCell::of(cell), None, "{cell}");
    }
    for cell in ["2021-03-04 25:00", "2021-03-04 10:00 Mars", "2021-03-04T10:00[Europe/Paris]"] {
        assert_eq!(DateCell::of(cell), Some(DateCell::BadTime), "{cell}");
    }
}

#[test]
fn durations_and_times_of_day_are_seconds() {
    for (cell, seconds) in [
        ("1:30:00", 5400.0),
        ("01:30", 5400.0),
        ("6:30 PM", 66_600.0),
        ("12 am", 0.0),
        ("100:00:00.5", 360_000.5),
        ("-01:30:00", -5400.0),
        ("2 days 01:30:00", 178_200.0),
        ("-1 days +23:00:00", -3600.0),
        ("-1 day, 23:00:00", -3600.0),
        ("3 days", 259_200.0),
        ("1h 30m", 5400.0),
        ("PT1H30M", 5400.0),
    ] {
        assert_eq!(parse_duration(cell), Some(seconds), "{cell}");
    }
    for cell in ["3:2", "16:9", "5", "5 kg", "3 months", "P", "1:30 sharp"] {
        assert_eq!(parse_duration(cell), None, "{cell}");
    }
    assert_eq!(format_duration(-178_200.25), "-2 days 01:30:00.250");
    assert_eq!(ticks_to_seconds(-1_234_567, 1000), ticks_to_seconds(-1_234_567_000, 1_000_000));
}
