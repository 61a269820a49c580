"""The URDF of a UR5e on any mount."""

from transforms3d.euler import mat2euler

from robogate_ros.domain.robot import load_profile

UR = load_profile("ur5e")


def build_mount_joint(
    kind, rpy=(0, 0, 0), axis="1 0 0", name="mount", links=("world", "base_link")
):
    return build_joint(name, kind, *links, (0, 0, 0), rpy, axis)


def build_joint(name, kind, parent, child, xyz, rpy, axis="0 0 1"):
    xyz_text, rpy_text = (" ".join(map(str, values)) for values in (xyz, rpy))
    return f"""<link name="{child}"/><joint name="{name}" type="{kind}">
        <parent link="{parent}"/><child link="{child}"/><axis xyz="{axis}"/>
        <origin xyz="{xyz_text}" rpy="{rpy_text}"/><limit lower="-7" upper="7"/></joint>"""


def build_urdf(*mount_joints):
    """`mount_joints` lead from `world` to `base_link`."""
    links = ["base_link", *"abcde", "tool0"]
    joints = [
        build_joint(name, "revolute", *links[index : index + 2], origin[:3, 3], mat2euler(origin))
        for index, (name, origin) in enumerate(zip(UR.joint_names, UR.chain.origins, strict=True))
    ]
    mount = "".join(mount_joints) or build_mount_joint("fixed")
    return f'<robot name="cell"><link name="world"/>{mount}{"".join(joints)}</robot>'
