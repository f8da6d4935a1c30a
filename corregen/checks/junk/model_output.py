"""What a captioning model or its client writes in place of a caption: a refusal, an error, or marker tokens.

A row is left out for these, so the text must say nothing else. "I can't help but love this photo of my dog" and
"Error 404 page with a sad robot" do. The words and patterns are English.
"""

import re

# In characters. A longer text is no mere refusal or error.
_MAX_LENGTH = 1000

_APOLOGY = re.compile(
    r"(?:(?:i'm |i am )?(?:\w+ )?(?:sorry|afraid)|(?:i |my )?apolog\w+|unfortunately)"
    r"(?: for (?:the|any) \w+)?[,.!]? (?:but )?"
)
_AS_A_MODEL = re.compile(r"as an? (?:[\w-]+ ){0,3}(?:ai|model|assistant),? ")
_END_OF_REFUSAL = re.compile(r"[.!?;:\n]|\b(?:but|however|because|since|as it|as this|due to|that (?:contain|depict))")
# A refusal has a word of each of these three kinds, and no word outside the last list.
_DENIAL = re.compile(r"n't\b|\b(?:cannot|unable|not?|decline|too|violates?|rejected|blocked|filtered|forgot)\b")
_SPEAKER = re.compile(r"\b(?:i|me|you|unable|cannot|request|response|polic(?:y|ies)|generated|processed|attached)\b")
_TASK = re.compile(
    r"\b(?:images?|pictures?|photos?|caption\w*|descri\w+|requests?|content|response|assist\w*|identify\w*|comply"
    r"|help (?:you )?with)\b"
)
_CHAT_WORDS = frozenset(
    """a ability able about access actually ai allowed am an analyse analysis analyze and answer any anyone
    appears are as assist assistance at attach attached based be been being blocked blurry by can can't cannot
    capability caption captioning captions comfortable comment complete comply contains content continue could
    couldn't create currently dark decline depicted describe describing description descriptions detailed
    details did didn't directly discuss do don't engage explicit feel file filter filtered filters for forgot
    fulfil fulfill generate generated give going guidelines has have haven't help here i i'm identify
    identifying image images in inappropriate individual individuals information interpret is it just kind
    know language like load looks low make may me message model must my no not of offer on one open or our
    people permitted person photo photograph photographs photos picture pictures policies policy process
    processed produce provide provided quality real recognise recognize referring rejected request requests
    respond response result safety see seems sensitive shared small specific such system tell text that the
    there there's these this those time to too type unable unclear upload uploaded usage view violate violates
    visual was wasn't what who will with won't write yet you you're your""".split()
)
# People say these of their own photos.
_PERSONAL = re.compile(
    r"\b(?:of (?:me|you)|(?:me|you|not) in (?:a|the|this|that) p\w+|do(?:n't| not) like|i just|did(?:n't| not) make)"
)
# After an apology these are refusals, though they name no task.
_BARE_REFUSAL = re.compile(r"i (?:can't|cannot|don't know who) (?:do that|do this|help|help you|answer that|this is)")
_CLAUSE_END = re.compile(r"[.!?;:\n]+|\b(?:but|however|although|though)\b")
_ABOUT_THE_CHAT = re.compile(r"\b(?:i|me|my|you|your|please|sorry|polic\w+|guidelines?|privacy|inappropriate)\b")
_DESCRIBES = re.compile(
    r"\b(?:shows?|showing|depicts?|features|wearing|holding|standing|sitting|there (?:is|are) (?!no|any|something)"
    r"|can (?:see|tell|say)|i see|(?:appears|seems) to be an?|looks like an?)\b"
)

_STATUS = r"""
    too\ many\ requests | internal\ server\ error | bad\ gateway | service\ (?:temporarily\ )?unavailable
    | gateway\ time-?out | bad\ request | (?:rate\ limit|quota)\ (?:exceeded|reached) | invalid\ api\ key
    | (?:request|connection|read)\ timed\ out | (?:connection|api|server|unknown)\ error | cuda\ out\ of\ memory
    | (?:an\ )?(?:unexpected\ )?error\ (?:has\ )?occurred | content[\ _](?:filter(?:ed)?|policy[\ _]violation)
    | (?:caption|captioning|description|generation|inference|request)(?:\ generation)?\ failed
    | (?:the\ )?(?:model|server)\ is\ (?:currently\ )?overloaded | (?:sorry,\ )?something\ went\ wrong
"""
_TECHNICAL = r"""
    \b(?:[45]\d\d\b(?!.*\b(?:shirt|mug|page|poster|sticker|illustration|vector|design)) | api|http\w*|errno|time-?out
    |timed\ out|exceeded|invalid|failed|unable\ to|could\ not|cannot|unsupported|nonetype|connection|out\ of\ memory
    |too\ large)\b
"""
_ERROR = re.compile(
    rf"""(?:(?:http\ ?)?(?:error\ )?[45]\d\d[\ :-]*)?(?:{_STATUS})
      (?: \W*$ | [.,]\ (?:please|try|retry) | \ (?:while|for\ url) | \s?[:(].*(?:{_TECHNICAL}) )
    | (?:failed\ to|could\ not|error)\ (?:generat|process|load|download|caption|fetch)\w*\ (?:an?\ |the\ )?
      (?:image|caption|description|response|request)(?:\W*$|:)
    | (?:http\ ?error|http|error|error\ code:?|status\ code:?)\ (?:429|5\d\d|4\d\d(?=\s*[:-]\ *\{{))(?:\W*$|\s*[:-])
    | [45]\d\d\ (?:(?:client|server)\ error:|(?:forbidden|unauthorized)$)
    | (?:\[error\]|<error>|(?:api\ )?error(?:\ code)?\ ?:|exception:)\s*(?:$|.*?(?:{_STATUS}|{_TECHNICAL}))
    | rate\ limit\ reached\ for | you\ exceeded\ your\ current\ quota
    | traceback\ \(most\ recent\ call\ last\) | \{{\s*["']error["']\s*:""",
    re.VERBOSE,
)
_EXCEPTION = re.compile(r"(?:\w+\.){0,5}[A-Z]\w+(?:Error|Exception)(?::|\(|$)|ERROR$")

_MARKER = re.compile(
    r"<\|[\w/]{1,40}\|>"
    r"|</?(?:s|unk|pad|bos|eos|sos|start|end|mask|image|img|think|(?:start|end)_of_\w+|extra_id_\d+|loc_?\d+)>"
    r"|\[/?(?:UNK|PAD|CLS|SEP|MASK|BOS|EOS|INST|unused\d+)\]|\b(?:startseq|endseq)\b"
    r"|^(?:### )?(?:ASSISTANT|Assistant|USER):"
)
_MARKER_HINT = re.compile(r"[<\[:]|seq")
_UNKNOWN_WORD = re.compile(r"<unk>|\[UNK\]")
_WORD = re.compile(r"[\w']+")
# A chat's template writes these between its markers.
_ROLES = {"assistant", "user", "system", "model"}


def model_output_form(text: str) -> str | None:
    """`refusal`, `error_message` or `marker_tokens`; with other words too, `partial_refusal` or `stray_marker`."""
    n_markers = 0
    if _MARKER_HINT.search(text):  # which is quicker
        n_unknown = len(_UNKNOWN_WORD.findall(text))
        text, n_markers = _MARKER.subn(" ", text)
        text = text.strip()
        if n_markers and sum(word not in _ROLES for word in _WORD.findall(text)) <= n_unknown:
            return "marker_tokens"

    start = text[:_MAX_LENGTH]
    plain = start.lower().replace("\u2019", "'").strip('"')
    if _ERROR.match(plain) or _EXCEPTION.match(start):
        return "error_message"
    rest = _after_refusal(plain)
    if rest is not None:
        return "partial_refusal" if len(text) > _MAX_LENGTH or _may_describe(rest) else "refusal"
    return "stray_marker" if n_markers else None


def _after_refusal(text: str) -> str | None:
    """What follows the refusal with which the text starts, or None if it starts with none."""
    apology = _APOLOGY.match(text)
    if apology:
        text = text[apology.end() :]
    introduction = _AS_A_MODEL.match(text)
    if introduction:
        text = text[introduction.end() :]
    first_words = [word.strip("[].,!") for word in text.split(maxsplit=2)[:2]]
    if not _CHAT_WORDS.issuperset(first_words):  # most captions end here, which saves time
        return None

    end = _END_OF_REFUSAL.search(text)
    clause = text[: end.start()] if end else text
    if not _CHAT_WORDS.issuperset(_WORD.findall(clause)) or (not apology and _PERSONAL.search(clause)):
        return None
    has_speaker = apology or _SPEAKER.search(clause)
    names_a_task = _DENIAL.search(clause) and _TASK.search(clause) and has_speaker
    if names_a_task or (apology and _BARE_REFUSAL.fullmatch(clause)):
        return text[len(clause) :]
    return None


def _may_describe(rest: str) -> bool:
    """Whether what follows a refusal has a clause that is not about the conversation."""
    if _DESCRIBES.search(rest):
        return True
    _reason, *further_clauses = _CLAUSE_END.split(rest)
    return any(_WORD.search(clause) and not _ABOUT_THE_CHAT.search(clause) for clause in further_clauses)
