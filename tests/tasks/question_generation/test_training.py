import numpy as np

from headhunter_tf import Span
from headhunter_tf.modeling.weights import assign_weights
from headhunter_tf.tasks.question_generation.model import QuestionGenerator
from headhunter_tf.tasks.question_generation.training import GeneratorTrainable
from headhunter_tf.tasks.question_generation.vocabulary import GeneratorVocabulary, Source


def test_loss_is_invariant_to_padding():
    sources = [Source.from_answer(Span("b", 2), passage) for passage in ("a b c", "a b c d e f g a")]
    questions = ["What a?", "What is a or c or d or what?"]
    vocabulary = GeneratorVocabulary(sources, questions)
    model = QuestionGenerator(len(vocabulary.words), vocabulary.output_size, 8)
    assign_weights(model, model.create_initial_weights(0), "test")
    trainable = GeneratorTrainable(model, None, None, vocabulary.output_size)
    unpadded, padded = (
        trainable.compute_outputs(vocabulary.encode_batch(sources[:count], questions[:count]))[0] for count in (1, 2)
    )
    np.testing.assert_allclose(unpadded, padded, rtol=1e-5)
