// The editor's style sheet is bundled as text, so that it loads only with the editor.
declare module "*.css" {
  const text: string;
  export default text;
}
