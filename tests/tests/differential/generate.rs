//! Messages in the many spellings that RFC 9112 allows, and damage to them.

use fastrand::Rng;

use crate::Message;

/// What content and damage are made of: all that could be mistaken for framing.
const PIECES: &[&[u8]] = &[
    b"\r\n",
    b"\r",
    b"\n",
    b"0\r\n\r\n",
    b" ",
    b"\t",
    b":",
    b";",
    b",",
    b"+",
    b"0",
    b"1",
    b"a",
    b"\0",
    b"\xff",
    b"content-length: 3\r\n",
    b"transfer-encoding: chunked\r\n",
    b"GET /smuggled HTTP/1.1\r\n\r\n",
];

/// Up to three pipelined requests.
pub(crate) fn requests(rng: &mut Rng) -> (Vec<u8>, Vec<Message>) {
    let (mut wire, mut messages) = (Vec::new(), Vec::new());
    for _ in 0..rng.u8(1..4) {
        let gap = pick(rng, &["", "", "\r\n"]);
        let method = pick(rng, &["POST", "POST", "GET", "DELETE", "PATCH"]);
        let target = pick(rng, &["/mcp", "/mcp/?a=%20", "http://localhost:1/mcp"]);
        let (version, keep_alive) = match rng.u8(..5) {
            0 => ("1.0", "Connection: Keep-Alive\r\n"),
            _ => ("1.1", ""),
        };
        wire.extend(format!("{gap}{method} {target} HTTP/{version}\r\n{keep_alive}").bytes());
        let framing = rng.u8(..if version == "1.0" { 2 } else { 4 });
        let body = noise(rng, if framing == 0 { 0 } else { 12 });
        messages.push(finish(&mut wire, target, body, framing, rng));
    }
    (wire, messages)
}

pub(crate) fn response(rng: &mut Rng) -> (Vec<u8>, Message) {
    let interim = pick(rng, &["", "", "HTTP/1.1 100 Continue\r\n\r\n"]);
    let (status, reason) = pick(rng, &[("200", " OK"), ("404", " "), ("204", " No Content")]);
    let mut wire = format!("{interim}HTTP/1.1 {status}{reason}\r\n").into_bytes();
    let (body, framing) = match status {
        "204" => (Vec::new(), 0),
        _ => (noise(rng, 12), rng.u8(..4)),
    };
    let message = finish(&mut wire, status, body, framing, rng);
    (wire, message)
}

pub(crate) fn damage(wire: &mut Vec<u8>, rng: &mut Rng) {
    for _ in 0..rng.u8(1..3) {
        let mut start = rng.usize(..wire.len());
        if rng.bool() {
            let line_end = wire[..start].iter().rposition(|&byte| byte == b'\n');
            start = line_end.map_or(0, |end| end + 1);
        }
        let end = wire.len().min(start + rng.usize(..3));
        wire.splice(start..end, noise(rng, 1));
    }
}

/// Writes the fields and the body: with no stated length, with one, or else in chunks.
fn finish(wire: &mut Vec<u8>, subject: &str, body: Vec<u8>, framing: u8, rng: &mut Rng) -> Message {
    let values = ["", "a", "a,  b", "\"é\"", "chunked"];
    let notes: Vec<_> = (0..rng.u8(..3)).map(|_| pick(rng, &values)).collect();
    for note in &notes {
        field(wire, "x-note", note, rng);
    }
    match framing {
        0 => {}
        1 => {
            let length = format!("{}{}", pick(rng, &["", "00"]), body.len());
            (0..rng.u8(1..3)).for_each(|_| field(wire, "content-length", &length, rng));
        }
        _ => field(
            wire,
            "transfer-encoding",
            pick(rng, &["chunked", "Chunked"]),
            rng,
        ),
    }
    wire.extend(b"\r\n");
    if framing < 2 {
        wire.extend(&body);
    } else {
        write_chunks(wire, &body, rng);
    }
    Message {
        subject: subject.into(),
        notes: notes.into_iter().map(Vec::from).collect(),
        body,
    }
}

fn write_chunks(wire: &mut Vec<u8>, body: &[u8], rng: &mut Rng) {
    for chunk in body.chunks(rng.usize(1..40)) {
        let size = match rng.bool() {
            true => format!("{:x}", chunk.len()),
            false => format!("{:04X}", chunk.len()),
        };
        let extension = pick(rng, &["", "", ";a", " ; a=\"b;c\""]);
        wire.extend(
            [
                size.as_bytes(),
                extension.as_bytes(),
                b"\r\n",
                chunk,
                b"\r\n",
            ]
            .concat(),
        );
    }
    wire.extend(pick(rng, &["0\r\n\r\n", "00;a\r\nx-trailer: a\r\n\r\n"]).bytes());
}

fn field(wire: &mut Vec<u8>, name: &str, value: &str, rng: &mut Rng) {
    let shout = |letter: char| match rng.bool() {
        true => letter.to_ascii_uppercase(),
        false => letter,
    };
    let name: String = name.chars().map(shout).collect();
    let [before, after] = [(); 2].map(|()| pick(rng, &["", " ", " \t"]));
    wire.extend(format!("{name}:{before}{value}{after}\r\n").bytes());
}

fn noise(rng: &mut Rng, most: usize) -> Vec<u8> {
    let pieces = (0..rng.usize(..=most)).map(|_| pick(rng, PIECES));
    pieces.flatten().copied().collect()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
