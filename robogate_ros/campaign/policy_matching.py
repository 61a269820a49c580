"""Whether two campaigns are of one policy, although their specs may name it differently."""

from robogate_ros.campaign.manifest import CampaignManifest
from robogate_ros.campaign.state import CampaignState
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.policy_content import PolicyContent
from robogate_ros.domain.spec import Spec


def has_policy_files(spec: Spec, manifest: CampaignManifest) -> bool:
    """Return whether any file is part of the policy hash of `manifest`, whose spec is `spec`."""
    if manifest.policy_content:
        return bool(manifest.policy_content.file_digests)
    return bool(spec.policy.files or spec.policy.weights or spec.policy.object)


def check_guide_policy(state: CampaignState, guide: CampaignState) -> None:
    """Raise `Refused` unless the simulated campaign `guide` is of the policy of `state`."""
    if not _is_guide_of_policy(state, guide):
        actual, expected = (
            f"{s.spec.policy.name!r} (SHA-256 {s.manifest.policy_hash:.12})" for s in (guide, state)
        )
        raise Refused(
            f"the guide is a campaign of another policy: {actual}, not {expected}. Simulate this "
            "policy, and list the same weights in both specs. If that guide is meant, pass "
            "--guide-other-policy, or guide_other_policy=True in Python"
        )


def _is_guide_of_policy(state: CampaignState, guide: CampaignState) -> bool:
    """Files decide where both have them: a simulator's spec may add the code that runs them."""
    states = (state, guide)
    if state.manifest.policy_hash == guide.manifest.policy_hash:
        return True
    content, guide_content = map(_get_policy_content, states)
    if content and guide_content and not content.has_same_settings(guide_content):
        return False
    if not all(has_policy_files(s.spec, s.manifest) for s in states):
        return state.spec.policy.name == guide.spec.policy.name
    if content and guide_content:
        return content.has_nested_files(guide_content)
    return content is not None and guide.manifest.matches_policy(state.spec)


def _get_policy_content(state: CampaignState) -> PolicyContent | None:
    """A campaign of release 0.2.0 stored none, but its files may still be unchanged."""
    if state.manifest.policy_content or not state.manifest.matches_policy(state.spec):
        return state.manifest.policy_content
    return state.spec.policy.compute_content()
