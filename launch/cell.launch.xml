<launch>
  <!-- The agent beside a running driver. It checks the cell at start, and never moves the arm. -->
  <arg name="spec" description="The spec."/>
  <arg name="out" default="runs/cell" description="The campaign's directory. Run again, it resumes."/>
  <arg name="guide" default="" description="The directory of a simulated campaign that guides this one."/>
  <arg name="guide_other_policy" default="false" description="Accept a guide that simulated another policy."/>
  <arg name="retry_reason" default="" description="Why this hardware campaign repeats one beside it."/>
  <arg name="trials" default="sequenced" description="sequenced: by the services; cycling: segmented from the signals."/>
  <arg name="until" default="" description="A local time such as 06:30, after which no trial starts and the agent exits."/>
  <arg name="stop_service" default="" description="A std_srvs/Trigger to call when a stop latches."/>
  <arg name="recordings_gb" default="2" description="Disk for the trials' recordings; 0 for none."/>
  <arg name="use_sim_time" default="false" description="Rules out hardware evidence."/>
  <arg name="rviz" default="false" description="Open RViz."/>

  <!-- A substitution is always one argument, so an absent flag is replaced by a repeated one. -->
  <let name="guide_flag" value="--launched"/>
  <let if="$(var guide_other_policy)" name="guide_flag" value="--guide-other-policy"/>

  <node pkg="robogate_ros" exec="robogate" output="screen"
        args="live $(var spec) --out $(var out) --guide=$(var guide) $(var guide_flag) --retry-reason=$(var retry_reason) --trials $(var trials) --until=$(var until) --stop-service=$(var stop_service) --recordings-gb $(var recordings_gb) --launched">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
  <node if="$(var rviz)" pkg="rviz2" exec="rviz2"
        args="-d $(find-pkg-share robogate_ros)/config/robogate.rviz"/>
</launch>
