from robogate_ros.domain.signals import Event, Signals
from robogate_ros.monitoring.segmenters.explicit import ExplicitSegmenter
from robogate_ros.monitoring.segmenters.protocol import Segment

SIGNALS = Signals(events=(Event(1.0, "done"),))


class EndAtEveryChunkSegmenter:
    def split_signals(self, signals):
        return [Segment(signals, ends_cycle=True)]


def summarize_segments(segments):
    return [
        (segment.starts_cycle, segment.signals is SIGNALS, segment.ends_cycle)
        for segment in segments
    ]


def test_signals_pass_through_without_a_request():
    assert summarize_segments(ExplicitSegmenter().split_signals(SIGNALS)) == [(False, True, False)]


def test_boundaries_precede_the_next_chunk_in_request_order_and_only_once():
    segmenter = ExplicitSegmenter()
    segmenter.finish_cycle()
    segmenter.start_cycle()
    expected = [(False, False, True), (True, False, False), (False, True, False)]
    assert summarize_segments(segmenter.split_signals(SIGNALS)) == expected
    assert summarize_segments(segmenter.split_signals(SIGNALS)) == expected[2:]


def test_automatic_boundaries_are_added_to_the_requested_ones():
    segmenter = ExplicitSegmenter(EndAtEveryChunkSegmenter())
    segmenter.start_cycle()
    expected = [(True, False, False), (False, True, True)]
    assert summarize_segments(segmenter.split_signals(SIGNALS)) == expected
