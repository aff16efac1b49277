// A browser starts no worker for a page that is opened from disk. There, the search's worker runs
// in a hidden frame instead, so that the manual needs no server.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(url) {
      this.frame = Object.assign(document.createElement("iframe"), { hidden: true });
      document.body.append(this.frame);
      const inside = this.frame.contentWindow;
      inside.postMessage = (data) => this.onmessage?.({ data: structuredClone(data) });
      const script = Object.assign(inside.document.createElement("script"), { src: url });
      this.loaded = new Promise((onload) => Object.assign(script, { onload }));
      script.onerror = (event) => this.onerror?.(event);
      inside.document.head.append(script);
    }

    async postMessage(message) {
      const data = structuredClone(message);
      await this.loaded;
      this.frame.contentWindow?.dispatchEvent(new MessageEvent("message", { data }));
    }

    terminate() {
      this.frame.remove();
    }
  };
}
