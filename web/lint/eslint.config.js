// The rules for the files in web/. `tools/lint web` applies them.
import css from '@eslint/css';
import js from '@eslint/js';
import html from '@html-eslint/eslint-plugin';
import globals from 'globals';

// Names are users' text, and must never be parsed as markup.
const markupParsers = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'write'];

export default [
  {
    files: ['**/*.js'],
    languageOptions: {ecmaVersion: 2023, sourceType: 'module', globals: globals.browser},
    rules: {
      ...js.configs.recommended.rules,
      'eqeqeq': 'error',
      'max-len': ['error', 100],
      'no-restricted-properties': ['error', ...markupParsers.map(property => ({property}))],
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      'semi': 'error',
    },
  },
  {
    files: ['**/*.css'],
    plugins: {css},
    language: 'css/css',
    rules: {
      ...css.configs.recommended.rules,
      // Scripts set some of the variables.
      'css/no-invalid-properties': ['error', {allowUnknownVariables: true}],
      'css/use-baseline': ['error', {available: 2023}],
    },
  },
  {
    ...html.configs['flat/recommended'],
    files: ['**/*.html'],
    rules: {
      ...html.configs['flat/recommended'].rules,
      '@html-eslint/attrs-newline': 'off',
      '@html-eslint/indent': 'off',
      '@html-eslint/no-extra-spacing-attrs': 'off',
    },
  },
];
