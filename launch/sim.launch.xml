<launch>
  <!-- A campaign in the simulator. The agent starts the simulator's node, and exits when finished. -->
  <arg name="spec" default="$(find-pkg-share robogate_ros)/config/demo.yaml" description="The spec."/>
  <arg name="out" default="runs/sim" description="The campaign's directory. Run again, it resumes."/>
  <arg name="pace" default="real" description="real, or fast: as fast as the agent follows."/>
  <arg name="trials" default="sequenced" description="sequenced, or manual: for robogate operate."/>
  <arg name="domain" default="$(env ROS_DOMAIN_ID 76)" description="Never a real cell's domain."/>
  <arg name="rviz" default="false" description="Open RViz."/>

  <!-- The agent restricts discovery to loopback, and RViz must be in the same domain. -->
  <set_env name="ROS_DOMAIN_ID" value="$(var domain)"/>

  <node pkg="robogate_ros" exec="robogate" output="screen"
        args="live $(var spec) --out $(var out) --sim --pace $(var pace) --trials $(var trials) --launched"/>
  <node if="$(var rviz)" pkg="rviz2" exec="rviz2"
        args="-d $(find-pkg-share robogate_ros)/config/robogate.rviz"/>
</launch>
