"""The BLiMP paradigms of the alignment experiments (Warstadt et al. 2020)."""

# Named before any method was tried: one paradigm for each of the five rules. The search uses their
# last pairs, and the reported sample their first.
SEARCH = (
    "anaphor_number_agreement",
    "animate_subject_passive",
    "determiner_noun_agreement_with_adjective_1",
    "npi_present_1",
    "regular_plural_subject_verb_agreement_1",
)
HELD_OUT = (
    "anaphor_gender_agreement",
    "determiner_noun_agreement_1",
    "determiner_noun_agreement_irregular_1",
    "determiner_noun_agreement_with_adj_irregular_1",
    "distractor_agreement_relational_noun",
    "irregular_plural_subject_verb_agreement_1",
)
PARADIGMS = (*SEARCH, *HELD_OUT)
