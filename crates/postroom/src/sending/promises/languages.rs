//! How each language says that a file is attached.

/// A pattern is a row of words in lower case, without hyphens and apostrophes. `a/b` is either
/// word, and `a*` any that starts so. `..` skips a few words. `^` and `$` are the ends of a clause.
pub(super) struct Language {
    /// A line with none of these is not looked at.
    pub(super) stems: &'static [&'static str],
    pub(super) claims: &'static [&'static str],
    /// Words that undo a claim which follows them: denials, conditions and reported speech.
    pub(super) not_after: &'static str,
    /// What undoes a claim anywhere in its clause: another message, or another meaning.
    pub(super) not_with: &'static [&'static str],
}

pub(super) const LANGUAGES: &[Language] =
    &[ENGLISH, GERMAN, FRENCH, SPANISH, ITALIAN, PORTUGUESE, DUTCH, RUSSIAN, CHINESE, JAPANESE];

const ENGLISH: Language = Language {
    stems: &["attach", "enclos", "pfa"],
    claims: &[
        "i/we/ve/have attached/enclosed/reattached a/an/the/it/them/my/our/both/all/two/three/some/your",
        "i/we have/ve attached/enclosed/reattached",
        "i/we have/ve also/now/just/re/therefore attached/enclosed",
        "i/we .. and attached/enclosed a/an/the/it/them/my/our/both",
        "has/have been attached/enclosed",
        "i/we attach/enclose",
        "i/we also/hereby attach/enclose/attached",
        "am/m/re/are attaching/enclosing/reattaching",
        "am/m/re/are also/now/re attaching/enclosing",
        "^ attaching/enclosing/reattaching a/an/the/it/them/my/our/both",
        "^ attached/enclosed is/are/you/please/find/for/as/here/herewith/a/an/the/my/our/:",
        "^ attached/enclosed $",
        "^ attached/enclosed to/with this",
        "^ also attached/enclosed/attaching",
        "^ attachment/attachments/enclosure/enclosures :",
        "^ pfa",
        "is/are/s attached/enclosed",
        "is/are also/now/both/all attached/enclosed",
        "copy/file/files/pdf/invoice/receipt/report/slides/photo/photos/screenshot/cv/resume/agenda/\
         details/notes/minutes/draft/contract/quote/form/version/document/documents attached/enclosed $",
        "^ signed/updated/revised/final/new/latest .. attached/enclosed $",
        "find/see attached/enclosed/attachment/attachments",
        "please/ll/will/can find .. attached/enclosed",
        "^ see/review/sign/check/open .. attached/enclosed/attachment/attachments",
        "please/kindly .. attached/enclosed/attachment/attachments",
        "can/could/would you review/sign/check/look/take/have/fill/complete/read/approve/pay/print .. attached/enclosed",
        "^ take/have a look at the attached/attachment",
        "^ the attached/enclosed .. shows/lists/covers/summarises/summarizes/outlines/explains/describes/sets/\
         contains/includes/gives/provides/details/should",
        "hope the attached/attachment",
        "you think of the attached",
        "is/are in the attached/attachment/attachments/enclosed",
        "sending/here/included/including/added .. as an attachment",
    ],
    not_after: "not/no/nothing/never/none/neither/cannot/if/whether/unless/once/when/whenever/until/\
        sure/ensure/which/why/said/says/say/wrote/mentioned/thought/seems/resend/send/\
        remove/ignore/disregard/delete/stop/always/usually/before/after/confirm/avoid",
    not_with: &[
        "you/they/he/she attached/enclosed/sent",
        "your attached/attachment/attachments",
        "to/in/with my/our/the/your/his/her/their last/previous/earlier/first/original/other/next \
         email/e/mail/message/reply/note",
        "to/in/with your/his/her/their/that email/e/mail/message",
        "attached/enclosed to/by a/an/the/that/his/her/their/my/our/your/it/him/each/its/them/these/those",
        "attach/attached/attaching/enclosed .. to the/a/that/your ticket/issue/invite/invitation/case/\
         task/card/wall/door/record/order/parcel/package",
        "attach/attached .. importance/significance",
        "is/are/been attached/enclosed directly/firmly/securely/loosely/on/at/via/using/by",
        "is/are/been attached with a/the/two/four/screws/bolts/glue/tape/magnets",
        "strings/risk/risks/emotionally/garage/debugger/volume/disk/drive/device/cable is/are/been/attached",
        "^ what is/are/s attached",
        "note that the attached",
        "shows/lists/contains/includes/gives .. wrong/error/errors/typo/typos/mistake/mistakes/virus",
    ],
};

const GERMAN: Language = Language {
    stems: &["anbei", "anhang", "anlage", "angehängt", "beigefügt", "anliegend", "hänge", "füge"],
    claims: &[
        "anbei/anliegend",
        "^ im/als anhang",
        "^ in der anlage finden/findest/erhalten/erhältst/sende*/übersende*/schicke*",
        "finden/findest/findet/erhalten/erhältst/sende*/übersende*/schicke*/ist/sind/liegt/liegen .. im/als anhang",
        "finden/findest/erhalten/erhältst/sende*/übersende*/schicke* .. als/der anlage",
        "bitte .. angehängte*/beigefügte*",
        "siehe anhang/anlage",
        "^ angehängt/beigefügt",
        "habe/ist/sind .. angehängt/beigefügt",
        "hänge .. an $",
        "füge .. bei $",
    ],
    not_after: "wenn/falls/ob/sobald/danke/dank/dass",
    not_with: &[
        "nicht/nichts/kein*/fehlt/fehlte/fehlen/war/waren/leer/beschädigt/?",
        "letzten/vorigen/vorherigen/ihrer/deiner mail/e/nachricht",
    ],
};

const FRENCH: Language = Language {
    stems: &["joint", "joins", "joignons", "pj", "annexe"],
    claims: &[
        "^ ci joint*",
        "trouver*/voici/voir/envoie/envoyons/adresse/transmets/est/sont/consulter/signer .. ci joint*",
        "^ en pièce/pièces/pj",
        "trouver*/voici/voir/envoie/envoyons/adresse/transmets/est/sont/mets .. pièce/pièces jointe*",
        "trouver*/voici/voir/envoie/adresse/transmets/est/sont .. en pj/annexe",
        "je/nous joins/joignons",
        "je/nous vous/te/le/la/les joins/joignons",
        "ai/avons joint le/la/les/l/un/une/mon/ma/mes",
    ],
    not_after: "ne/n/si/quand",
    not_with: &[
        "pas/aucun*/rien/?/téléphone",
        "merci pour",
        "votre/ton/dernier/précédent message/mail/courriel",
    ],
};

const SPANISH: Language = Language {
    stems: &["adjunt"],
    claims: &[
        "^ adjunto/adjunta/adjuntos/adjuntas/adjuntamos",
        "te/le/les/os/se/lo/la/aquí/también/y adjunto/adjunta/adjuntan/adjuntamos",
        "he/hemos adjuntado",
        "encontrará*/envío/enviamos/mando/remito/va/van/está/están/ver/véase/revisa/revise .. adjunt*",
    ],
    not_after: "no/nada/ningún/ninguna/si/cuando/gracias/sin",
    not_with: &["?/dañado/vacío/enviaste/mandaste", "correo/mensaje anterior"],
};

const ITALIAN: Language = Language {
    stems: &["alleg"],
    claims: &[
        "allego/alleghiamo",
        "ho/abbiamo allegato",
        "^ in allegato",
        "trova*/trovi/troverà/troverai/troverete/invio/inviamo/mando/trasmetto/è/sono/ecco .. in allegato",
        "è/sono allegat*",
        "si allega/allegano",
        "vedi/vedere/veda .. allegat*",
    ],
    not_after: "se/quando/grazie",
    not_with: &["non/nessun*/niente/nulla/manca*/era/?", "mail/email/messaggio precedente"],
};

const PORTUGUESE: Language = Language {
    stems: &["anex"],
    claims: &[
        "segue/seguem/envio/enviamos/enviando/encaminho/vai/vão/está/estão/encontra*/veja/ver .. anex*",
        "^ em anexo",
        "^ anexo o/a/os/as",
        "anexei/anexamos",
        "estou/estamos anexando",
    ],
    not_after: "não/nada/nenhum*/se/quando/obrigad*/sem",
    not_with: &["?/não/corrompido/vazio/veio", "mail/email/mensagem anterior"],
};

const DUTCH: Language = Language {
    stems: &["bijlage", "bijgevoegd", "bijgaand", "bijgesloten"],
    claims: &[
        "^ bijgevoegd/bijgaand/bijgesloten",
        "^ in de bijlage*",
        "^ in/als bijlage*",
        "vind*/tref*/stuur/sturen/zit/zitten/staat/staan/ontvang*/zie .. bijlage*/bijgevoegd*/bijgaand",
        "voeg/voegen .. bijlage* toe",
        "heb/hebben/is/zijn .. bijgevoegd/bijgesloten",
    ],
    not_after: "of/bedankt/dank/zodra/indien",
    not_with: &["niet/niets/geen/ontbre*/zat/was/?", "vorige/je/jouw/uw mail/e/bericht"],
};

const RUSSIAN: Language = Language {
    stems: &["вложени", "прилага", "прикреп", "приклад", "прилож"],
    claims: &[
        "во вложении",
        "прилагаю/прилагаем/прилагается/прилагаются/прикрепляю/прикладываю",
        "я/мы прикрепил*/приложил*",
        "прикрепил*/приложил* .. к письму",
        "см/смотри*/высылаю/направляю/отправляю .. вложени*",
    ],
    not_after: "если/когда/спасибо/благодар*/пришли*/отправь*/вышли*/получил*/посмотрел*",
    not_with: &[
        "не/нет/ничего/был*/?/усили*/согласован*/подходит/верн*",
        "прошл*/предыдущ*/ваш*/тво* письм*",
    ],
};

const CHINESE: Language = Language {
    stems: &["附"],
    claims: &[
        "见附件/見附件/查收附件/查看附件/查阅附件/参考附件/附件是/附件为/附件為/附件中是/附上/随附/隨附/在附件/为附件",
    ],
    not_after: "如果/谢谢/謝謝/感谢/没/沒/未/不在/忘/无法/请附上/請附上/能否/是否",
    not_with: &["吗/嗎/?/收到/上一封/上封/您发/你发/空的"],
};

const JAPANESE: Language = Language {
    stems: &["添付"],
    claims: &[
        "添付します/添付しま/添付いたしま/添付致しま/添付してお/添付してい/添付させていただ/添付にて/添付のとおり/添付の通り/\
        添付をご/添付ファイルをご/添付資料をご/添付の資料をご/添付のファイルをご",
    ],
    not_after: "場合/次回/後ほど/後日",
    not_with: &[
        "ません/ますか/したか/?/拝見/ありがとう/前回のメール/先日のメール/いただけ/添付していただ",
    ],
};
