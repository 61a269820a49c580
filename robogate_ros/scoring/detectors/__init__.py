"""The `SuccessDetector` protocol, the topic detector, and how a result enters an assessment."""
