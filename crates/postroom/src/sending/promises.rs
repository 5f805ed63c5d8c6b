//! Tells a text that promises a file from one that only talks about one.

/// Whether some clause says that this very message carries a file.
pub(super) fn promises_a_file(words: &str) -> bool {
    let own_lines = words.lines().filter(|line| !line.trim_start().starts_with('>'));
    own_lines.flat_map(|line| line.split_inclusive(['.', ',', '!', '?', ';', '。'])).any(
        |sentence| {
            let plain = sentence
                .to_lowercase()
                .replace('’', "'")
                .replace(['*', '_', ',', ':', '(', ')', '.', '!'], " ");
            let plain = format!(" {} ", plain.split_whitespace().collect::<Vec<_>>().join(" "));
            let holds = |phrases: &str| phrases.split('|').any(|phrase| plain.contains(phrase));
            plain.starts_with(" attached ")
                || holds(CLAIMS)
                || holds(MENTIONS) && !holds(OTHER_MEANINGS)
        },
    )
}

/// Phrases that can mean nothing else. Blanks mark the ends of words.
const CLAIMS: &str = " i have attached | i've attached | we have attached | we've attached | i have also attached | \
    i've also attached | i am attaching | i'm attaching | we are attaching | we're attaching | please find attached | \
    please find enclosed | i have enclosed | i've enclosed | anbei | ci-joint |见附件|请查收附件|添付いたします|添付します|添付しました";
const MENTIONS: &str = " attached | i attach | i enclose | see attachment| see the attachment| im anhang | in der anlage | angehängt | beigefügt | \
    ci-joint| en pièce jointe | adjunto | adjunta | in allegato | em anexo | in de bijlage | bijgevoegd |во вложении";
const OTHER_MEANINGS: &str = "?|n't | not | no | nothing | never | thank| was | were | you attached | you've attached | you have attached | \
    you sent | your attached | will be | forgot| last | earlier | previous| yesterday | strings | attached to the | attached to a | \
    nicht | kein| danke | pas | merci | gracias | non ";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_promise_of_a_file_is_told_from_talk_about_one() {
        for promise in [
            "Hi Sam,\nI’ve attached the invoice. Can you pay it?",
            "Thanks! Please find attached the **report**",
            "The chart is attached.",
            "Attached: the slides",
            "Attached is last month's invoice.",
            "Thanks for waiting, the report is attached.",
            "See the attached picture",
            "Anbei die Rechnung.",
        ] {
            assert!(promises_a_file(promise), "{promise}");
        }
        for talk in [
            "Thanks for the attached report.",
            "The file you attached is damaged.",
            "Nothing was attached. Is the file attached?",
            "I haven't attached it yet.",
            "> I have attached the invoice.\nGot it.",
            "The garage is attached to the house.",
        ] {
            assert!(!promises_a_file(talk), "{talk}");
        }
    }
}
