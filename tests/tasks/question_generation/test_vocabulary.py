from headhunter_tf import Span
from headhunter_tf.tasks.question_generation.vocabulary import END_ID, GeneratorVocabulary, Source


def test_question_of_copied_words_round_trips_only_with_end_id():
    question = "What is Zoë's (1,200.5%) share?"
    source = Source.from_answer(Span("x", 0), "x is what Zoë's (1,200.5%) share?")
    vocabulary = GeneratorVocabulary([], [])
    ids = vocabulary.encode_batch([source], [question])["targets"][0].tolist()
    assert vocabulary.decode_question(ids, source) == question
    assert vocabulary.decode_question([word_id for word_id in ids if word_id != END_ID], source) == ""
