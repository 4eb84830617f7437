//! Seeded comparisons of our HTTP/1.1 reading with hyper's.

mod generate;
mod ours;
mod theirs;

use fastrand::Rng;

/// A whole message, as either reader understood it.
#[derive(Clone, Debug, PartialEq)]
struct Message {
    /// A request's target, or a response's status.
    subject: String,
    /// The values of the fields called `x-note`.
    notes: Vec<Vec<u8>>,
    body: Vec<u8>,
}

#[test]
fn well_formed_requests_read_the_same() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let (wire, expected) = generate::requests(&mut rng);
        let (read, context) = (ours::requests(&wire, &mut rng), wire.escape_ascii());
        assert_eq!(read, expected, "{context}");
        assert_eq!(theirs::requests(&wire), expected, "{context}");
    }
}

#[test]
fn well_formed_responses_read_the_same() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        let (wire, expected) = generate::response(&mut rng);
        let (expected, context) = (Some(expected), wire.escape_ascii());
        assert_eq!(ours::response(&wire, &mut rng), expected, "{context}");
        assert_eq!(theirs::response(&wire), expected, "{context}");
    }
}

/// Either reader may be the first to give up. But if both take a message they must agree on it,
/// or a request could be smuggled past a proxy.
#[test]
fn damaged_requests_never_read_differently() {
    let mut rng = Rng::with_seed(3);
    let (mut altered, mut refused, mut disputed) = (0, 0, 0);
    for _ in 0..10_000 {
        let (mut wire, intact) = generate::requests(&mut rng);
        generate::damage(&mut wire, &mut rng);
        let (ours, theirs) = (ours::requests(&wire, &mut rng), theirs::requests(&wire));
        let both = ours.len().min(theirs.len());
        assert_eq!(ours[..both], theirs[..both], "{}", wire.escape_ascii());
        altered += usize::from(!intact.starts_with(&ours[..both]));
        refused += usize::from(ours.len() < intact.len());
        disputed += usize::from(ours.len() != theirs.len());
    }
    assert!(
        altered > 500 && refused > 2000 && disputed < 300,
        "{altered} altered, {refused} refused, {disputed} taken by only one"
    );
}

#[test]
fn damaged_responses_never_read_differently() {
    let (mut rng, mut altered) = (Rng::with_seed(4), 0);
    for _ in 0..10_000 {
        let (mut wire, intact) = generate::response(&mut rng);
        generate::damage(&mut wire, &mut rng);
        if let Some((ours, theirs)) = ours::response(&wire, &mut rng).zip(theirs::response(&wire)) {
            assert_eq!(ours, theirs, "{}", wire.escape_ascii());
            altered += usize::from(ours != intact);
        }
    }
    assert!(altered > 500, "{altered} altered");
}
