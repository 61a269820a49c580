// Plays a trial's clips in step with the plots. A clip's time is the trial's time.

const PLAYBACK_RATES = [1, 2, 4, 0.25];
const MAX_CLIP_DRIFT_S = 0.15;
const MAX_FRAME_AGE_S = 1; // A clip that ended longer ago than this is marked as stale.

class Player {
  #plots = new Plots((timeS) => this.seekTo(timeS));
  #detail = null;
  #videos = [];
  #durationS = 1;
  #pausedTimeS = 0; // the cursor's time, or null while it follows the leading clip
  #rate = 1;
  #animationId = 0;

  constructor() {
    new ResizeObserver(() => this.#drawPlots()).observe(getElement("evidence"));
  }

  // Shows `detail` and plays its clips. If it is already shown, playback is left as it is.
  showTrial(detail) {
    const isShown = this.#detail?.row.id === detail.row.id;
    const hasSameClips = isShown && this.#detail.cameras.join() === detail.cameras.join();
    this.#detail = detail;
    if (!hasSameClips) this.#loadClips();
    this.#drawPlots();
  }

  // Releases the clips. A browser keeps few connections to one server.
  clearTrial() {
    this.#releaseClips();
    this.#detail = null;
  }

  togglePlayback() {
    if (!this.#leadingVideo) return;
    if (!this.#leadingVideo.paused) {
      this.seekTo(this.#timeS);
      return;
    }
    if (this.#timeS >= this.#leadingVideo.duration) this.seekTo(0);
    this.#startPlayback();
  }

  // Pauses at `timeS`.
  seekTo(timeS) {
    this.#pausedTimeS = Math.min(Math.max(timeS, 0), this.#durationS);
    for (const video of this.#videos) {
      video.pause();
      video.currentTime = this.#pausedTimeS;
    }
    this.#updateCursor();
  }

  stepBy(offsetS) {
    this.seekTo(this.#timeS + offsetS);
  }

  selectNextRate() {
    this.#rate = PLAYBACK_RATES[(PLAYBACK_RATES.indexOf(this.#rate) + 1) % PLAYBACK_RATES.length];
    for (const video of this.#videos) video.playbackRate = this.#rate;
    this.#updateCursor();
  }

  // The longest clip, which is the clock of the others.
  get #leadingVideo() {
    return [...this.#videos].sort((a, b) => (b.duration || 0) - (a.duration || 0))[0];
  }

  get #timeS() {
    return this.#pausedTimeS ?? this.#leadingVideo.currentTime;
  }

  #releaseClips() {
    for (const video of this.#videos.splice(0)) {
      video.removeAttribute("src");
      video.load();
    }
    this.#pausedTimeS = 0;
  }

  #loadClips() {
    this.#releaseClips();
    const { row, cameras } = this.#detail;
    const figures = cameras.map((camera, index) => {
      const video = createElement("video", { playsinline: "" });
      const caption = createElement("figcaption", {}, camera);
      Object.assign(video, { muted: true, src: buildUrl(`/clips/${row.id}/${index}`) });
      video.defaultPlaybackRate = video.playbackRate = this.#rate;
      video.ondurationchange = () => this.#drawPlots();
      video.onplay = video.onpause = video.ontimeupdate = () => this.#updateCursor();
      video.onerror = () => caption.append(": this clip cannot be played");
      video.onclick = () => this.togglePlayback();
      this.#videos.push(video);
      return createElement("figure", {}, video, caption);
    });
    const absence = "No clip: no camera in recording.topics was recorded, or the quota removed it.";
    getElement("clips").replaceChildren(...(figures.length ? figures : [absence]));
    for (const id of ["play", "end", "speed"]) getElement(id).disabled = !figures.length;
    if (figures.length) this.#startPlayback();
  }

  #startPlayback() {
    const timeS = this.#timeS;
    this.#pausedTimeS = null;
    for (const video of this.#videos) {
      // `play` would rewind a clip that has ended. It rejects if the trial changes meanwhile.
      if (!(timeS >= video.duration)) video.play().catch(() => {});
    }
  }

  #drawPlots() {
    if (!this.#detail) return;
    const { t, alarms, intervals } = this.#detail;
    this.#durationS = Math.max(
      t.at(-1) ?? 0,
      ...alarms.map((alarm) => alarm.t),
      ...intervals.map((interval) => interval.end),
      ...this.#videos.map((video) => video.duration).filter(Number.isFinite),
      0.1,
    );
    this.#plots.drawTrial(this.#detail, this.#durationS);
    this.#updateCursor();
  }

  #updateCursor() {
    cancelAnimationFrame(this.#animationId);
    if (!this.#detail) return;
    const [timeS, isPlaying] = [this.#timeS, this.#leadingVideo?.paused === false];
    this.#plots.moveCursor(timeS);
    for (const video of this.#videos) {
      const isEnded = this.#leadingVideo.ended && this.#pausedTimeS === null;
      const ageS = (isEnded ? this.#durationS : timeS) - video.duration;
      video.parentElement.classList.toggle("stale", ageS > MAX_FRAME_AGE_S);
      const hasDrifted = Math.abs(video.currentTime - timeS) > MAX_CLIP_DRIFT_S * this.#rate;
      if (!video.paused && !video.seeking && hasDrifted) video.currentTime = timeS;
    }
    getElement("time").textContent = `${timeS.toFixed(2)} of ${this.#durationS.toFixed(1)} s`;
    getElement("play-text").textContent = isPlaying ? "Pause" : "Play";
    getElement("speed-text").textContent = `${this.#rate}×`;
    if (isPlaying) this.#animationId = requestAnimationFrame(() => this.#updateCursor());
  }
}
