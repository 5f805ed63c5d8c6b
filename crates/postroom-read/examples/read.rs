//! Prints what a file says: `read FILE [PASSWORD]`.
#![allow(clippy::print_stdout)]

fn main() -> std::io::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().unwrap_or_default();
    let options = postroom_read::Options { password: arguments.next(), ..Default::default() };
    let document = postroom_read::read_here(&std::fs::read(&name)?, &name, &options);
    for (number, part) in &document.parts {
        println!(
            "[{number}] {} {:?}\n{}",
            part.title,
            part.image.as_ref().map(|image| image.bytes.len()),
            part.text
        );
    }
    println!(
        "{:?}\n{:?}\n{:?}\n{:?}",
        document.notes, document.hidden, document.files, document.error
    );
    Ok(())
}
