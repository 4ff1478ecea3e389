//! Requests as tools write them and people save them.

use varco::Headers;
use varco::pasted::{Pasted, curl_command};

const BODY: &str = "{\"n\":\"l'è 50% a\\\\b!\"}\n😀";

fn parse(text: impl AsRef<[u8]>) -> Pasted {
    Pasted::parse(text.as_ref()).unwrap()
}

fn assert_reads(text: &str, url: Option<&str>, body: &str) {
    let pasted = parse(text);
    assert_eq!(pasted.header_list().get("x-sig"), Some("t=1,v1=a:b"), "{text}");
    assert_eq!(
        (pasted.url.as_deref(), &*String::from_utf8_lossy(&pasted.body)),
        (url, body),
        "{text}"
    );
}

#[test]
fn raw_http_in_each_form() {
    let url = Some("https://h.example/in?a=1");
    for (head, url) in [
        ("POST /in?a=1 HTTP/1.1\r\nHost: h.example\r\nX-Sig: t=1,v1=a:b\r\n\r\n", url),
        ("\u{feff}\n\npost https://h.example/in?a=1\n  X-SIG :  t=1,v1=a:b \n \n", url),
        (":authority: h.example\n:path: /in?a=1\nx-sig: t=1,v1=a:b\n\n", url),
        (
            "POST /in?a=1 HTTP/2\nhost: app:80\nx-forwarded-host: h.example\nx-sig:t=1,v1=a:b\n\n",
            url,
        ),
        ("x-sig\tt=1,v1=a:b\n\n", None),
    ] {
        assert_reads(&format!("{head}{BODY}"), url, BODY);
    }
    assert_reads(r#"{"X-Sig": "t=1,v1=a:b"}"#, None, "");
}

#[test]
fn only_framing_is_taken_off_a_body() {
    assert_eq!(parse("a: b\n\n\n x\r\n\n").body, b"\n x\r\n\n");
    assert_eq!(parse("Content-Length: 2\n\n{}\r\n").body, b"{}");
    assert_eq!(
        parse("Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1;x\r\n}\r\n0\r\n\r\n").body,
        b"{}"
    );
    assert_eq!(parse("Transfer-Encoding: chunked\n\n{}").body, b"{}");
    assert_eq!(parse(b"a: b\n\n\xff\0").body, b"\xff\0");

    let longer = parse("Content-Length: 2\n\n{ }");
    assert_eq!(longer.body, b"{ }");
    assert_eq!(longer.notes, ["Content-Length says 2 bytes, but the body here has 3."]);
}

#[test]
fn curl_in_each_dialect() {
    for command in [
        // Chrome, for bash and for cmd.
        "curl 'https://h.example/' \\\n  -H 'x-sig: t=1,v1=a:b' \\\n  --data-raw $'{\"n\":\"l\\'è 50% a\\\\\\\\b\\u0021\"}\\n😀' \\\n  --insecure",
        "curl ^\"https://h.example/^\" ^\r\n  -H ^\"x-sig: t=1,v1=a:b^\" ^\r\n  --data-raw ^\"^{^\\^\"n^\\^\":^\\^\"l'^è 50^% a^\\^\\^\\^\\b^!^\\^\"^}^\r\n\r\n^😀^\"",
        // Escaped to ASCII, as by Firefox.
        "curl 'https://h.example/' -X POST -H 'X-Sig: t=1,v1=a:b' --data-binary $'{\"n\":\"l\\'\\u00e8 50% a\\\\\\\\b\\041\"}\\n\\ud83d\\ude00'",
        // Postman and request bins.
        "curl --location --request POST 'https://h.example/' \\ \r\n--header 'x-sig: t=1,v1=a:b' \\\r\n--data '{\"n\":\"l'\\''è 50% a\\\\b!\"}\n😀'",
        // Typed.
        "\u{feff}$ curl -sSXPOST -m 5 -o /dev/null -Hx-sig:t=1,v1=a:b --json \"{\\\"n\\\":\\\"l'è 50% a\\\\\\\\b!\\\"}\n😀\" --url=https://h.example/ | jq .",
    ] {
        assert_reads(command, Some("https://h.example/"), BODY);
    }
    assert_eq!(parse(r"curl 'http://h/?a\[\]=1'").url.unwrap(), "http://h/?a[]=1");
    let form = parse("curl -u a:b -d x=1 --data-urlencode 'Body=a b&c' http://h");
    assert_eq!(form.body, b"x=1&Body=a+b%26c");
    assert_eq!(form.header_list().get("authorization"), Some("Basic YTpi"));
}

#[test]
fn what_cannot_be_read_is_named() {
    for (text, words) in [
        (&b" \n"[..], "no request"),
        (b"\xff\xfea\0", "UTF-16"),
        (b"POST / HTTP/1.1\na: b\n{\"id\":1}", "line 3"),
        (b"a: b\rc: d\r\r{}", "CR alone"),
        (b"{\"id\":1}", "body alone"),
        (b"HTTP/1.1 200 OK", "response"),
        (b"curl -d @body.json h", "reads a file"),
        (b"curl -H \"a: $SIG\" h", "variable"),
        (b"curl -d 'a h", "never closed"),
        (b"curl h -H", "no value"),
        ("curl -d ‘a’".as_bytes(), "curly"),
        (b"Invoke-WebRequest -Uri h", "PowerShell"),
    ] {
        let message = Pasted::parse(text).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_written_command_reads_back_exactly() {
    let mut rng = fastrand::Rng::with_seed(6);
    let headers =
        [("x-a", "it's ^\" $(x) `y`"), ("x-empty", "")].map(|(n, v)| (n.into(), v.into()));
    for round in 0..500 {
        let alphabet: &[u8] =
            if round % 2 == 0 { b"-@'\"\\$`%^ \n1a" } else { b"-'\\%\r\n\0\xff1a" };
        let body: Vec<_> = (0..rng.usize(..12)).map(|_| *rng.choice(alphabet).unwrap()).collect();
        let pasted = parse(curl_command("https://h/?a[]='", &headers, &body).unwrap());
        assert_eq!((pasted.body, &pasted.headers[..]), (body, &headers[..]));
    }
    assert!(curl_command("-o/x", &[], b"").is_err());
    assert!(curl_command("https://h", &[("a".into(), "b\nc: d".into())], b"").is_err());
}

#[test]
fn no_text_panics_or_grows() {
    let mut rng = fastrand::Rng::with_seed(7);
    let parts = [
        "curl ",
        "printf ",
        "|",
        "'",
        "$'",
        "\"",
        " ^\"",
        "\\",
        "\\u",
        "\\U",
        "d83d",
        "\n",
        "\r",
        ":",
        " -H",
        " -d",
        "é",
        "ffffffffffffffff",
        "transfer-encoding:a\n\n",
    ];
    for _ in 0..20_000 {
        let text: String = (0..rng.usize(..10)).map(|_| rng.choice(parts).unwrap()).collect();
        assert!(Pasted::parse(text.as_bytes()).map_or(0, |pasted| pasted.body.len()) <= text.len());
    }
}
