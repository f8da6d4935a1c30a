"""What a captioning model or its client writes in place of a caption: a refusal, an error, or marker tokens.

A row is left out for these, so the whole text must have the form. A slogan such as "I can't help it" and a caption
such as "Error 404 page with a sad robot" do not. The patterns are English.
"""

import re

# In characters. A longer text is no mere refusal or error.
_MAX_LENGTH = 1000

_APOLOGY = r"""
    (?:(?:i'm|i\ am|we're|we\ are)\ (?:\w+\ )?)?(?:sorry|afraid)(?:\ for\ (?:the|any)\ \w+)?
    | (?:i|my)\ apolog\w+(?:\ for\ (?:the|any)\ \w+)? | apologies | unfortunately | but
    | as\ an?\ (?:ai|artificial|text-based|large\ language|language)[\w\ -]{0,30}?
"""
_CANNOT = r"""
    (?:can't|cannot|can\ not|couldn't|could\ not|won't|will\ not|must\ decline\ to)(?:\ be\ able\ to)?
    | (?:am\ |was\ )?(?:\w+ly\ )?(?:unable|not\ able|not\ allowed|not\ permitted|not\ going)\ to | wasn't\ able\ to
    | (?:don't|do\ not)\ have\ the\ (?:ability|capability)\ to
    | (?:am\ not|not|(?:don't|do\ not)\ feel)\ comfortable
"""
_TASK = r"""
    (?:assist|help|describ|provid|generat|creat|writ|produc|caption|identif|recogni|analy|process|interpret|view|see
    |access|open|load|comply|fulfil|complet|continu|answer|respond|comment|discuss|engag|giv|offer|determin|tell|do)\w*
"""
_SUBJECT = r"(?:images?|pictures?|photos?|photographs?|captions?|descriptions?|requests?|content)\b"
_REFUSAL = re.compile(
    rf"""(?P<apology>(?:(?:{_APOLOGY})[,.!]?\ )*)
    (?: (?:i\ |i'm\ |^(?=unable|cannot))(?:{_CANNOT})\ (?:\w+ly\ )?{_TASK}
        (?: (?:,?\ [\w'-]+){{0,8}}?\ {_SUBJECT}
          | \ (?:you\ )?with\ (?:that|this)(?=[.,!]|$)
          | (?<=identify)\ (?:\w+\ )?(?:people|persons?|individuals?)(?=[.,!]|$)
          | (?P<vague>(?:\ (?:that|this|it|you))?(?=[.,!]|$)) )
      | i\ (?:don't|do\ not)\ (?:see\ (?:an|any|the)\ {_SUBJECT}|know\ who\ (?:this|that|the)\ .{{0,20}}\ {_SUBJECT})
      | (?:it\ (?:seems|appears|looks)\ (?:like\ |that\ )?)?
        (?:there\ is\ |there's\ )?no\ image\ (?:was\ |has\ been\ )?(?:attached|provided|uploaded)
      | (?:it\ (?:seems|appears|looks)\ (?:like\ |that\ )?)?
        you\ (?:haven't|didn't|forgot\ to)\ \w+\ (?:an|the|any)\ image
      | please\ (?:provide|upload|attach|share)\ (?:an|the)\ image
      | (?:this|the|your)\ (?:image|request|content)\ (?:may\ )?(?:violates?|goes\ against)\ .{{0,30}}(?:polic|guidelin)
    )""",
    re.VERBOSE,
)
_CLAUSE_END = re.compile(r"[.!?;:\n]+|\b(?:but|however|although|though)\b")
_ABOUT_THE_CHAT = re.compile(r"\b(?:i|me|my|you|your|please|sorry|polic\w+|guidelines?|privacy|inappropriate)\b")
_DESCRIBES = re.compile(
    r"\b(?:shows?|showing|depicts?|features|wearing|holding|standing|sitting|there (?:is|are) (?!no|any)"
    r"|can (?:see|tell|say)|i see|(?:appears|seems) to be an?|looks like an?)\b"
)

_STATUS = r"""
    too\ many\ requests | internal\ server\ error | bad\ gateway | service\ (?:temporarily\ )?unavailable
    | gateway\ time-?out | bad\ request | (?:rate\ limit|quota)\ (?:exceeded|reached) | invalid\ api\ key
    | (?:request|connection|read)\ timed\ out | (?:connection|api|server|unknown)\ error | cuda\ out\ of\ memory
    | (?:an\ )?(?:unexpected\ )?error\ (?:has\ )?occurred | content[\ _]filter(?:ed)? | content[\ _]policy[\ _]violation
    | (?:failed\ to|could\ not|error)\ (?:generat|process|load|download|caption|fetch)\w*\ (?:an?\ |the\ )?
      (?:image|caption|description|response|request)
    | (?:caption|captioning|description|generation|inference|request)(?:\ generation)?\ failed
    | (?:the\ )?(?:model|server)\ is\ (?:currently\ )?overloaded
"""
_TECHNICAL = r"""
    \b(?:[45]\d\d\b(?!.*\b(?:shirt|mug|page|poster|sticker|illustration|vector|design)) | api|http\w*|errno|time-?out
    |timed\ out|exceeded|invalid|failed|unable\ to|could\ not|cannot|unsupported|nonetype|connection|out\ of\ memory)\b
"""
_ERROR = re.compile(
    rf"""(?:(?:http\ ?)?(?:error\ )?[45]\d\d\W*)?(?:{_STATUS})
      (?:\W*$|\s*[:(]|[.,]\ (?:please|try|retry)|\ (?:while|for\ url))
    | (?:http\ ?error|http|error\ code:?|status\ code:?)\ [45]\d\d(?:\W*$|\s*[:-])
    | [45]\d\d\ (?:(?:client|server)\ error:|(?:forbidden|unauthorized)$)
    | (?:\[error\]|<error>|(?:api\ )?error\ ?:|exception:)\s*(?:$|.*?(?:{_STATUS}|{_TECHNICAL}))
    | traceback\ \(most\ recent\ call\ last\) | \{{\s*["']error["']\s*:""",
    re.VERBOSE,
)
_EXCEPTION = re.compile(r"(?:\w+\.)*[A-Z]\w+(?:Error|Exception)(?::|\(|$)|ERROR$")

_MARKER = re.compile(
    r"<\|[\w/]+\|>|</?(?:s|unk|pad|bos|eos|sos|start|end|mask|image|img|(?:start|end)_of_\w+|extra_id_\d+|loc_?\d+)>"
    r"|\[/?(?:UNK|PAD|CLS|SEP|MASK|BOS|EOS|INST|unused\d+)\]|\b(?:startseq|endseq)\b|^(?:ASSISTANT|USER):"
)
_UNKNOWN_WORD = re.compile(r"<unk>|\[UNK\]")
_WORD = re.compile(r"\b(?!(?:assistant|user|system|model)\b)\w+")


def model_output_form(text: str) -> str | None:
    """`refusal`, `error_message` or `marker_tokens`; with other words too, `partial_refusal` or `stray_marker`."""
    has_marker = False
    if "<" in text or "[" in text or "seq" in text or text.startswith(("ASSISTANT", "USER")):  # for speed
        words, n_markers = _MARKER.subn(" ", text)
        has_marker = n_markers > 0
        if has_marker and len(_WORD.findall(words)) <= len(_UNKNOWN_WORD.findall(text)):
            return "marker_tokens"
        text = words.strip()

    plain = text[:_MAX_LENGTH].lower().replace("\u2019", "'").strip('"')
    if _ERROR.match(plain) or _EXCEPTION.match(text):
        return "error_message"
    refusal = _REFUSAL.match(plain)
    # Without an apology, "I can't do it" may be a slogan.
    if refusal and (refusal["apology"] or refusal["vague"] is None):
        is_only_refusal = len(text) <= _MAX_LENGTH and not _may_describe(plain[refusal.end() :])
        return "refusal" if is_only_refusal else "partial_refusal"
    return "stray_marker" if has_marker else None


def _may_describe(rest: str) -> bool:
    """Whether what follows a refusal has a clause that is not about the conversation."""
    if _DESCRIBES.search(rest):
        return True
    further_clauses = _CLAUSE_END.split(rest)[1:]
    return any(_WORD.search(clause) and not _ABOUT_THE_CHAT.search(clause) for clause in further_clauses)
