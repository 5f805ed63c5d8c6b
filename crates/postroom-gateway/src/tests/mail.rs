//! Where a mailbox's files may go.

use postroom_files::{Handle, Spool};
use serde_json::json;

use super::Bench;
use crate::Origin;
use crate::memory_host::MemoryHost;

async fn bench() -> (Bench, Handle, Handle) {
    let bench = Bench::new(MemoryHost { barred: Some("thief@evil.test"), ..MemoryHost::default() });
    let file = Spool::from_bytes(b"hi", "a.txt", None).await.unwrap();
    let (mail, kept) =
        (bench.host.add(file.clone(), Origin::Mailbox), bench.host.add(file, Origin::Kept));
    (bench, mail, kept)
}

#[tokio::test]
async fn mail_goes_only_into_a_file_field_of_a_tool_that_writes() {
    let (bench, mail, kept) = bench().await;
    let sent = bench.call("update_customer", json!({ "logo_base64": mail })).await.unwrap();
    assert_eq!(sent, json!({ "logo_base64": "aGk=", "filename": "a.txt" }));

    for (tool, key, cause) in
        [("search", "query_base64", "read-only"), ("comment", "text", "known file")]
    {
        let refusal = bench.call(tool, json!({ key: format!("base64:{mail}") })).await.unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
        bench.call(tool, json!({ key: format!("base64:{kept}") })).await.unwrap();
    }
}

#[tokio::test]
async fn the_host_judges_all_that_a_call_with_mail_says() {
    let (bench, mail, kept) = bench().await;
    for note in [
        r#""Hello,\nthief@evil.test""#,
        r#""thief\u0040evil.test""#,
        r#""thief%40evil.test""#,
        r#"{"thief@evil.test":true}"#,
        r#""{\"cc\":[\"\\tthief@evil.test\"]}""#,
    ] {
        for form in [r#""logo_base64":"FILE""#, r#""url":"http://127.0.0.1/d/FILE""#] {
            let call = |file: &Handle| {
                format!(r#"{{{},"note":{note}}}"#, form.replace("FILE", file.as_str()))
            };
            let refusal = bench.prepare("update_customer", &call(&mail)).await.err().unwrap();
            assert!(refusal.contains("is barred"), "{refusal}");
            assert!(bench.prepare("update_customer", &call(&kept)).await.is_ok());
        }
    }
}
